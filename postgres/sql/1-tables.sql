-- Version 1 of the tables, and the functions that store and fetch their bytes. None of this reads a record.
--
-- A write takes two commits. The first holds a lock and does not wait for the disk. The second, `flush`, holds no lock
-- and waits for the disk, so that the writers of a whole fleet share one sync.

-- The log and the ledger. Locking this row gives lines their places in commit order, which a sequence would not.
CREATE TABLE runcore.streams (
  name text PRIMARY KEY,
  -- Changes when the lines are rewritten.
  generation bigint NOT NULL,
  length bigint NOT NULL
);
INSERT INTO runcore.streams
SELECT name, hashtextextended(gen_random_uuid()::text, 0), 0 FROM unnest(ARRAY['log', 'ledger']) AS name;

-- Each row has one or more whole lines, byte for byte.
CREATE TABLE runcore.lines (
  generation bigint NOT NULL,
  start bigint NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (generation, start)
);
ALTER TABLE runcore.lines ALTER bytes SET STORAGE MAIN;
DO $$ BEGIN
  ALTER TABLE runcore.lines ALTER bytes SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  -- The other method costs more than writing the bytes as they are.
  ALTER TABLE runcore.lines ALTER bytes SET STORAGE EXTERNAL;
END $$;

-- How much of a stream is known to be on disk: the greatest length here. Readers stop there, so that no crash takes
-- back a line that a follower has seen. There are many slots so that flushes do not wait for each other.
CREATE TABLE runcore.flushes (
  stream text NOT NULL,
  slot integer NOT NULL,
  generation bigint NOT NULL,
  length bigint NOT NULL,
  PRIMARY KEY (stream, slot)
) WITH (fillfactor = 25);
INSERT INTO runcore.flushes SELECT name, slot, generation, 0 FROM runcore.streams, generate_series(0, 31) AS slot;

-- How the offsets of each earlier generation map to the next, so that saved cursors stay valid.
CREATE TABLE runcore.relocations (
  stream text NOT NULL,
  number bigint GENERATED ALWAYS AS IDENTITY,
  bytes bytea NOT NULL,
  PRIMARY KEY (stream, number)
);

-- The number of each writer's latest write, so that one that is repeated after a lost answer is stored once.
CREATE TABLE runcore.receipts (
  writer bigint PRIMARY KEY,
  number bigint NOT NULL,
  -- Whether the writer has given that write up.
  is_void boolean NOT NULL,
  used_at timestamptz NOT NULL
) WITH (fillfactor = 25);

-- The run index without its rows.
CREATE TABLE runcore.run_index (
  version bigint NOT NULL,
  -- Rows that were removed up to this version have left no trace, so a reader that is further behind starts again.
  forgotten_version bigint NOT NULL,
  frame bytea NOT NULL
);
INSERT INTO runcore.run_index VALUES (0, 0, '{}');

CREATE TABLE runcore.run_rows (
  -- A hash of the id, which may be too long for a B-tree.
  key bigint PRIMARY KEY,
  id bytea NOT NULL,
  -- The version of the index that last changed it.
  version bigint NOT NULL,
  -- NULL once it has been removed.
  json bytea
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX ON runcore.run_rows (version);

-- The processes that own runs. Each holds an advisory lock on the hash of its name for as long as it is connected.
CREATE TABLE runcore.owners (
  name text PRIMARY KEY,
  -- When its next heartbeat is due. If its lock is free, it has been free since no later than about then.
  due_at timestamptz NOT NULL,
  grace_ms bigint NOT NULL,
  -- If it is not NULL, this is no owner but a process that waits for these runs.
  awaits bytea[]
) WITH (fillfactor = 25);

-- The side indexes, which are only a cache.
CREATE TABLE runcore.index_manifests (
  stream text PRIMARY KEY,
  bytes bytea NOT NULL
);
CREATE TABLE runcore.index_tables (
  id bigint PRIMARY KEY,
  stream text NOT NULL,
  -- A table that is no longer in use stays for a while, for the queries that have it open.
  retired_at timestamptz
);
CREATE INDEX ON runcore.index_tables (stream, retired_at);
CREATE TABLE runcore.index_chunks (
  table_id bigint NOT NULL REFERENCES runcore.index_tables ON DELETE CASCADE,
  start bigint NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (table_id, start)
);
ALTER TABLE runcore.index_chunks ALTER bytes SET STORAGE EXTERNAL;

-- The key of the advisory lock with a name.
CREATE FUNCTION runcore.lock_key(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('runcore ' || name, 0);

-- When the server last started or recovered from a crash, which resets its statistics.
CREATE FUNCTION runcore.up_since() RETURNS timestamptz LANGUAGE sql STABLE
RETURN greatest(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time());

-- Takes a write's number, and says whether it was still free.
CREATE FUNCTION runcore.claim(by_writer bigint, write_number bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO runcore.receipts AS receipt VALUES (by_writer, write_number, false, now())
  ON CONFLICT (writer) DO UPDATE SET number = excluded.number, is_void = false, used_at = excluded.used_at
  WHERE receipt.number < excluded.number;
  RETURN FOUND;
END $$;

-- Whether a write was stored. If it was not, it never will be.
CREATE FUNCTION runcore.was_stored(by_writer bigint, write_number bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF runcore.claim(by_writer, write_number) THEN
    UPDATE runcore.receipts SET is_void = true WHERE writer = by_writer;
  END IF;
  RETURN (SELECT NOT is_void FROM runcore.receipts WHERE writer = by_writer);
END $$;

CREATE FUNCTION runcore.add_lines(to_stream text, chunks bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  chunk bytea;
  head runcore.streams;
BEGIN
  FOREACH chunk IN ARRAY chunks LOOP
    UPDATE runcore.streams SET length = length + octet_length(chunk) WHERE name = to_stream
    RETURNING * INTO STRICT head;
    INSERT INTO runcore.lines VALUES (head.generation, head.length - octet_length(chunk), chunk);
  END LOOP;
END $$;

-- Notes the length of a stream. Others see the note only once it is on disk, and with it every earlier commit.
CREATE FUNCTION runcore.note_length(of_stream text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  free_slot integer;
BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;
  SELECT slot INTO free_slot FROM runcore.flushes WHERE stream = of_stream LIMIT 1 FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    SELECT slot INTO free_slot FROM runcore.flushes
    WHERE stream = of_stream AND slot = pg_backend_pid() % 32 FOR UPDATE;
  END IF;
  UPDATE runcore.flushes SET generation = head.generation, length = head.length
  FROM runcore.streams AS head WHERE head.name = of_stream AND stream = of_stream AND slot = free_slot;
END $$;

-- Waits until all earlier commits are on disk, and then wakes those who listen to these topics. A listener holds its
-- topic's lock, because NOTIFY is too dear to send to nobody.
CREATE PROCEDURE runcore.flush(of_stream text, topics text[]) LANGUAGE plpgsql AS $$
DECLARE
  topic text;
  is_unheard boolean;
BEGIN
  PERFORM runcore.note_length(of_stream);
  COMMIT;
  FOREACH topic IN ARRAY topics LOOP
    is_unheard := pg_try_advisory_xact_lock(runcore.lock_key('topic ' || topic));
    IF NOT is_unheard THEN
      PERFORM pg_notify('runcore_' || topic, '');
    END IF;
  END LOOP;
END $$;

CREATE PROCEDURE runcore.append(to_stream text, chunks bytea[], by_writer bigint, write_number bigint)
LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL synchronous_commit = off;
  IF runcore.claim(by_writer, write_number) THEN
    PERFORM runcore.add_lines(to_stream, chunks);
  END IF;
  COMMIT;
  CALL runcore.flush(to_stream, ARRAY[to_stream]);
END $$;

-- Adds lines to a generation that no stream has yet.
CREATE FUNCTION runcore.stage_lines(to_generation bigint, first_start bigint, chunks bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  chunk bytea;
  next_start bigint := first_start;
BEGIN
  SET LOCAL synchronous_commit = off;
  FOREACH chunk IN ARRAY chunks LOOP
    INSERT INTO runcore.lines VALUES (to_generation, next_start, chunk);
    next_start := next_start + octet_length(chunk);
  END LOOP;
END $$;

-- Gives a stream a staged generation in place of its first `old_length` bytes.
CREATE FUNCTION runcore.replace_lines(
  of_stream text, old_length bigint, new_generation bigint, new_length bigint, relocation bytea
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  head runcore.streams;
BEGIN
  SELECT * INTO STRICT head FROM runcore.streams WHERE name = of_stream FOR UPDATE;
  INSERT INTO runcore.lines SELECT new_generation, start - old_length + new_length, bytes
  FROM runcore.lines WHERE generation = head.generation AND start >= old_length;
  UPDATE runcore.streams SET generation = new_generation, length = length - old_length + new_length
  WHERE name = of_stream;
  INSERT INTO runcore.relocations (stream, bytes) VALUES (of_stream, relocation);
  PERFORM runcore.note_length(of_stream);
END $$;

CREATE FUNCTION runcore.lock_runs() RETURNS void LANGUAGE plpgsql SET lock_timeout = '250ms' AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(runcore.lock_key('runs'));
END $$;

-- Changes the run index, which the caller has locked, and adds the lines that go with the change to the log.
CREATE FUNCTION runcore.store_runs(
  new_frame bytea, keys bigint[], ids bytea[], jsons bytea[], log_chunks bytea[], by_writer bigint, write_number bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  new_version bigint;
BEGIN
  SET LOCAL synchronous_commit = off;
  IF NOT runcore.claim(by_writer, write_number) THEN
    RAISE serialization_failure USING MESSAGE = 'the writer has given this write up';
  END IF;
  UPDATE runcore.run_index SET version = version + 1, frame = new_frame
  RETURNING version INTO STRICT new_version;
  INSERT INTO runcore.run_rows SELECT key, id, new_version, json
  FROM unnest(keys, ids, jsons) AS changed (key, id, json)
  ON CONFLICT (key) DO UPDATE SET version = excluded.version, json = excluded.json;
  IF new_version % 1024 = 0 THEN
    DELETE FROM runcore.run_rows WHERE version <= new_version - 1024 AND json IS NULL;
    UPDATE runcore.run_index SET forgotten_version = new_version - 1024;
  END IF;
  PERFORM runcore.add_lines('log', log_chunks);
END $$;

-- Whether an owner is connected. Those who ask share the lock, so that they do not take each other for the owner.
CREATE FUNCTION runcore.is_connected(owner text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  key bigint := runcore.lock_key('owner ' || owner);
BEGIN
  IF pg_try_advisory_lock_shared(key) THEN
    PERFORM pg_advisory_unlock_shared(key);
    RETURN false;
  END IF;
  RETURN true;
END $$;

-- Takes an owner's lock for this session, and clears away what those who are long gone have left.
CREATE FUNCTION runcore.enrol(owner text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  key bigint := runcore.lock_key('owner ' || owner);
BEGIN
  IF NOT pg_try_advisory_lock(key) THEN
    -- The server has not noticed yet that the owner's last session is cut.
    PERFORM pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND objsubid = 1 AND pid <> pg_backend_pid()
      AND (classid::bigint << 32 | objid::bigint) = key;
    PERFORM pg_advisory_lock(key);
  END IF;
  SET LOCAL synchronous_commit = off;
  DELETE FROM runcore.owners WHERE name IN (
    SELECT name FROM runcore.owners
    WHERE greatest(due_at, runcore.up_since()) + grace_ms * interval '1 ms' < now() - interval '1 hour'
      AND NOT runcore.is_connected(name) FOR UPDATE SKIP LOCKED);
  DELETE FROM runcore.receipts WHERE writer IN (
    SELECT writer FROM runcore.receipts WHERE used_at < now() - interval '30 days' FOR UPDATE SKIP LOCKED);
END $$;

-- An owner without a row is dead at once.
CREATE FUNCTION runcore.resign(owner text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL synchronous_commit = off;
  DELETE FROM runcore.owners WHERE name = owner;
  PERFORM pg_advisory_unlock(runcore.lock_key('owner ' || owner));
END $$;

CREATE FUNCTION runcore.heartbeat(owner text, next_in_ms bigint, own_grace_ms bigint, ids bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL synchronous_commit = off;
  INSERT INTO runcore.owners VALUES (owner, clock_timestamp() + next_in_ms * interval '1 ms', own_grace_ms, ids)
  ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at;
END $$;

CREATE FUNCTION runcore.add_index_chunks(of_stream text, to_table bigint, first_start bigint, chunks bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  chunk bytea;
  next_start bigint := first_start;
BEGIN
  SET LOCAL synchronous_commit = off;
  IF first_start = 0 THEN
    DELETE FROM runcore.index_tables WHERE id = to_table;
    INSERT INTO runcore.index_tables VALUES (to_table, of_stream, NULL);
  END IF;
  FOREACH chunk IN ARRAY chunks LOOP
    INSERT INTO runcore.index_chunks VALUES (to_table, next_start, chunk);
    next_start := next_start + octet_length(chunk);
  END LOOP;
END $$;

CREATE FUNCTION runcore.publish_index(of_stream text, manifest bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL synchronous_commit = off;
  INSERT INTO runcore.index_manifests VALUES (of_stream, manifest)
  ON CONFLICT (stream) DO UPDATE SET bytes = excluded.bytes;
END $$;

CREATE FUNCTION runcore.retain_index_tables(of_stream text, kept bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL synchronous_commit = off;
  DELETE FROM runcore.index_tables WHERE stream = of_stream AND retired_at < now() - interval '1 minute';
  UPDATE runcore.index_tables SET retired_at = now()
  WHERE stream = of_stream AND retired_at IS NULL AND id <> ALL (kept);
END $$;
