-- Views for people and dashboards. runcore itself never reads them, and each query on them reads all of the lines.

-- A line as JSON, or NULL if it is damaged. `jsonb` has no room for a NUL or half a surrogate, so they become U+FFFD.
CREATE FUNCTION runcore.json_of(line bytea) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  json text;
BEGIN
  line := btrim(line, '\x00'::bytea);
  IF substr(line, 1, 3) = '\xefbbbf'::bytea THEN
    line := substr(line, 4);
  END IF;
  json := convert_from(line, 'UTF8');
  IF strpos(json, '\u') > 0 THEN
    -- Escaped backslashes and whole pairs are set aside first, behind control characters that JSON cannot have.
    json := replace(json, '\\', chr(1));
    json := regexp_replace(json, '\\u(d[89ab]..)\\u(d[c-f]..)', chr(2) || '\1' || chr(2) || '\2', 'gi');
    json := regexp_replace(json, '\\u(0000|d[89a-f]..)', '\\ufffd', 'gi');
    json := replace(replace(json, chr(2), '\u'), chr(1), '\\');
  END IF;
  RETURN json::jsonb;
EXCEPTION
  -- The line is sound, and the database's encoding is at fault.
  WHEN untranslatable_character THEN RAISE;
  WHEN data_exception OR program_limit_exceeded THEN RETURN NULL;
END $$;

CREATE FUNCTION runcore.number_of(value jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN CASE WHEN jsonb_typeof(value) = 'number' THEN value::numeric END;

CREATE FUNCTION runcore.count_of(value jsonb) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE WHEN runcore.number_of(value) BETWEEN 0 AND 9e18 THEN runcore.number_of(value)::bigint END;

-- Epoch milliseconds or ISO 8601.
CREATE FUNCTION runcore.time_of(value jsonb) RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  IF jsonb_typeof(value) = 'number' THEN
    RETURN to_timestamp(value::double precision / 1000);
  ELSIF value #>> '{}' ~ '^\d{4}-' THEN
    RETURN (value #>> '{}')::timestamptz;
  END IF;
  RETURN NULL;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $$;

-- The JSON objects of both streams. `position` only gives their order.
CREATE VIEW runcore.records AS
SELECT streams.name AS stream, lines.start + line.number AS position, record.json
FROM runcore.streams
JOIN runcore.lines USING (generation),
LATERAL string_to_table(encode(lines.bytes, 'escape'), E'\n') WITH ORDINALITY AS line (escaped, number),
LATERAL runcore.json_of(decode(nullif(line.escaped, ''), 'escape')) AS record (json)
WHERE jsonb_typeof(record.json) = 'object';

CREATE VIEW runcore.events AS
SELECT position, runcore.time_of(json -> 'ts') AS ts, json ->> 'source' AS source, json ->> 'type' AS type,
       json ->> 'runId' AS run_id, json AS event
FROM runcore.records
WHERE stream = 'log';

-- Within a run, or among the calls of no run, the last row with a key wins. A row with the key, model and counts of
-- another run's earlier row is a replay, and is left out. Rows with no counts are compared by their amounts.
CREATE VIEW runcore.calls AS
WITH every_row AS (
  SELECT position, runcore.time_of(json -> 'ts') AS ts, json ->> 'runId' AS run_id, json ->> 'role' AS role,
         json ->> 'stage' AS stage, json ->> 'host' AS host, json ->> 'project' AS project, json ->> 'tag' AS tag,
         json ->> 'model' AS model, nullif(json ->> 'key', '') AS key,
         coalesce(runcore.count_of(json #> '{tokens,input}'), 0) AS input_tokens,
         coalesce(runcore.count_of(json #> '{tokens,output}'), 0) AS output_tokens,
         coalesce(runcore.count_of(json #> '{tokens,reasoning}'), 0) AS reasoning_tokens,
         coalesce(runcore.count_of(json #> '{tokens,cacheRead}'), 0) AS cache_read_tokens,
         coalesce(runcore.count_of(json #> '{tokens,cacheWrite}'), 0) AS cache_write_tokens,
         coalesce(runcore.number_of(json #> '{cost,amount}'), runcore.number_of(json -> 'cost')) AS cost_usd,
         json #>> '{cost,source}' AS cost_source, json AS call
  FROM runcore.records
  WHERE stream = 'ledger'
), judged AS (
  SELECT *, position = max(position) OVER (PARTITION BY key, run_id) AS is_latest,
         run_id IS DISTINCT FROM first_value(run_id) OVER same_call AS is_replay
  FROM every_row
  WINDOW same_call AS (
    PARTITION BY key, model, input_tokens, output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens,
      CASE WHEN greatest(input_tokens, output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens) = 0
        THEN cost_usd END
    ORDER BY position)
)
SELECT position, ts, run_id, role, stage, host, project, tag, model, key, input_tokens, output_tokens, reasoning_tokens,
       cache_read_tokens, cache_write_tokens, cost_usd, cost_source, call
FROM judged
WHERE key IS NULL OR (is_latest AND NOT is_replay);

-- Every run that the log has. `result` is NULL while it runs, and is its merge's verdict once there is one.
CREATE VIEW runcore.runs AS
WITH story AS (
  SELECT run_id,
         (array_agg(event ORDER BY position) FILTER (WHERE type = 'run_start'))[1] AS start,
         (array_agg(event ORDER BY position) FILTER (WHERE type = 'run_end'))[1] AS ending,
         (array_agg(event ORDER BY position DESC) FILTER (WHERE type = 'run_stage'))[1] AS stage,
         (array_agg(event ORDER BY position DESC) FILTER (WHERE type LIKE 'merge\_%'))[1] AS merge
  FROM runcore.events
  WHERE run_id IS NOT NULL
    AND type IN ('run_start', 'run_stage', 'run_end', 'merge_queued', 'merge_done', 'merge_failed')
  GROUP BY run_id
)
SELECT run_id AS id, coalesce(start, ending) ->> 'source' AS role,
       runcore.count_of(coalesce(start, ending) -> 'run') AS number,
       start ->> 'parentRunId' AS parent_run_id, start ->> 'model' AS model, start ->> 'host' AS host,
       start ->> 'project' AS project, start ->> 'tag' AS tag, stage ->> 'stage' AS stage,
       runcore.time_of(start -> 'ts') AS started_at, runcore.time_of(ending -> 'ts') AS ended_at,
       ending IS NULL AS is_running,
       CASE WHEN ending ->> 'result' = 'queued' AND merge ->> 'type' <> 'merge_queued'
         THEN coalesce(merge ->> 'result', 'queued') ELSE ending ->> 'result' END AS result,
       runcore.count_of(ending -> 'durationMs') AS duration_ms, runcore.count_of(ending -> 'tokens') AS tokens,
       runcore.number_of(ending -> 'costUsd') AS cost_usd,
       coalesce(merge ->> 'commit', ending ->> 'commit') AS commit,
       ending ->> 'summary' AS summary, ending ->> 'error' AS error, start -> 'meta' AS meta
FROM story
WHERE start IS NOT NULL OR ending IS NOT NULL;
