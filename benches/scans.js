'use strict';
// One scan by runcore, DuckDB, a tuned Node reader and a bare read, in turns in this process. It prints their times.
//
//   node scans.js history|joined|spend FILE...     The files are oldest first; the last is the live one.
//
// The rivals have the easier job: they sum each role's runs, tokens and cost, and join no verdict. Only in
// `joined` does DuckDB find each run's start, for its duration.
// DuckDB is told the columns, so that it need not sniff them.

const assert = require('node:assert');
const fs = require('node:fs');
const os = require('node:os');
const { History, Ledger } = require('../node/lib/index.js');
const { rival } = require('./inputs.js');
const { median } = require('./report.js');

const ROUNDS = 7;

/** Each group's key with its count, tokens, cost and perhaps duration. @typedef {[string, number, number, number, number?][]} Groups */

const [kind, ...files] = process.argv.slice(2);
const live = files[files.length - 1];
const buffer = Buffer.allocUnsafe(1 << 20);

/** @param {(bytes: number) => void} take */
function readChunks(take) {
  for (const file of files) {
    const fd = fs.openSync(file, 'r');
    for (let length; (length = fs.readSync(fd, buffer)) > 0;) take(length);
    fs.closeSync(fd);
  }
}

/** @param {string} needle @param {(record: any) => [string, number, number]} pick @returns {Groups} */
function nodeReader(needle, pick) {
  const groups = new Map(), decoder = new (require('node:string_decoder').StringDecoder)();
  let rest = '';
  readChunks((length) => {
    const lines = (rest + decoder.write(buffer.subarray(0, length))).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      if (!line.includes(needle) || !line.endsWith('}')) continue;
      const [key, tokens, cost] = pick(JSON.parse(line));
      const sums = groups.get(key) ?? groups.set(key, [key, 0, 0, 0]).get(key);
      sums[1]++;
      sums[2] += tokens;
      sums[3] += cost;
    }
  });
  return [...groups.values()];
}

/** @param {string} columns */
const source = (columns) => `read_json([${files.map((file) => `'${file}'`)}], format='newline_delimited', ignore_errors=true, columns={${columns}})`;

const JOBS = {
  history: {
    open: (history = new History(live)) => async () => (await history.summary({ by: 'role' })).groups.map((/** @type {any} */ g) => [g.key, g.runs, g.tokens, g.costUsd]),
    sql: `SELECT source, count(*)::DOUBLE, coalesce(sum(tokens), 0), coalesce(sum(costUsd), 0)
      FROM ${source("type:'VARCHAR', source:'VARCHAR', tokens:'DOUBLE', costUsd:'DOUBLE'")} WHERE type = 'run_end' GROUP BY 1 ORDER BY 1`,
    reader: () => nodeReader('"run_end"', (event) => [event.source, event.tokens ?? 0, event.costUsd ?? 0]),
    line: { ts: Date.now(), source: 'qa', type: 'run_end', run: 1, result: 'skipped' },
  },
  spend: {
    open: (ledger = new Ledger(live)) => async () => (await ledger.rollup({ by: 'model' })).groups.map((/** @type {any} */ g) => [g.key, g.calls, g.tokens.input, g.amount]),
    sql: `SELECT model, count(*)::DOUBLE, sum(tokens.input), coalesce(sum(cost.amount), 0) AS amount, sum(tokens.output), sum(tokens.reasoning), sum(tokens.cacheRead), sum(tokens.cacheWrite)
      FROM ${source("model:'VARCHAR', cost:'STRUCT(amount DOUBLE)', tokens:'STRUCT(input DOUBLE, output DOUBLE, reasoning DOUBLE, cacheRead DOUBLE, cacheWrite DOUBLE)'")}
      WHERE model IS NOT NULL GROUP BY 1 ORDER BY amount DESC`,
    reader: () => nodeReader('', (row) => [row.model, row.tokens.input, row.cost.amount ?? 0]),
    line: { model: 'new', tokens: { input: 1 }, cost: { amount: 1 } },
  },
};

const JOINED = {
  ...JOBS.history,
  open: (history = new History(live)) => async () => (await history.summary({ by: 'role' })).groups.map((/** @type {any} */ g) => [g.key, g.runs, g.tokens, g.costUsd, g.durationMs ?? 0]),
  sql: `WITH events AS MATERIALIZED (
      FROM ${source("ts:'DOUBLE', type:'VARCHAR', source:'VARCHAR', run:'DOUBLE', tokens:'DOUBLE', costUsd:'DOUBLE'")} WHERE type IN ('run_start', 'run_end'))
    SELECT ends.source, count(*)::DOUBLE, coalesce(sum(ends.tokens), 0), coalesce(sum(ends.costUsd), 0), coalesce(sum(ends.ts - starts.ts), 0)
    FROM (FROM events WHERE type = 'run_end') ends LEFT JOIN (FROM events WHERE type = 'run_start') starts
      ON ends.source = starts.source AND ends.run = starts.run GROUP BY 1 ORDER BY 1`,
};

/** Costs may differ in their last bits, since DuckDB adds in another order. @param {Groups} ours @param {Groups} theirs */
function assertAgree(ours, theirs) {
  const byKey = new Map(theirs.map((group) => [group[0], group]));
  assert(ours.length > 0 && ours.length === byKey.size);
  for (const [key, count, tokens, cost, ms] of ours) {
    const other = byKey.get(key) ?? [];
    assert(count === other[1] && tokens === other[2] && Math.abs(cost - Number(other[3])) < 1e-6 && (ms === undefined || (other[4] ?? ms) === ms), `${key} differs`);
  }
}

async function main() {
  const job = kind === 'joined' ? JOINED : JOBS[/** @type {'history' | 'spend'} */ (kind)], kept = job.open();
  const { DuckDBInstance } = rival('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create(':memory:', { threads: `${os.availableParallelism()}` })).connect();
  /** @type {Record<string, () => any>} */
  const calls = {
    first: () => job.open()(),
    duckdb: async () => (await connection.runAndReadAll(job.sql)).getRows(),
    reader: job.reader,
    again: kept,
    read: () => readChunks(() => {}),
  };
  /** @type {Record<string, number[]>} */
  const times = {};
  for (let round = 0; round <= ROUNDS; round++) {
    const append = () => fs.appendFileSync(live, `${JSON.stringify(job.line)}\n`);
    /** @type {Groups | undefined} */
    let ours;
    /** @param {string} name @param {() => any} call */
    const measure = async (name, call) => {
      const start = performance.now(), answer = await call();
      if (round > 0) (times[name] ??= []).push(performance.now() - start);
      if (answer) assertAgree(ours ??= answer, answer);
    };
    append();
    for (const [name, call] of Object.entries(calls)) {
      // Nobody pays for another's garbage.
      globalThis.gc?.();
      await require('node:timers/promises').setTimeout(20);
      await measure(name, call);
    }
    // Each side once more, straight after a query of its own.
    await kept();
    append();
    ours = undefined;
    await measure('againAtOnce', kept);
    await calls.duckdb();
    await measure('duckdbAtOnce', calls.duckdb);
  }
  console.log(JSON.stringify(Object.fromEntries(Object.entries(times).map(([name, all]) => [name, median(all)]))));
}

main();
