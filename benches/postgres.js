'use strict';
// A Recorder on PostgreSQL, beside a plain `pg` program that commits a row for each step and call into indexed tables.

const { execFileSync, fork } = require('node:child_process');
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { Recorder } = require('../node/lib/index.js');
const { Server } = require('../scripts/postgres.js');
const { rival } = require('./inputs.js');
const { median, ratio, row, table, time } = require('./report.js');

const CALLS = 20;
const SECONDS = 4;
const GENERATOR = path.join(__dirname, '../tests/workloads/recorder-year.cjs');
const COMMAND = path.join(__dirname, '../node/bin/runcore.js');

/** The role is called `runcore` too, so by default that schema would come first. */
const PLAIN_TABLES = `
  SET search_path = public;
  CREATE TABLE runs (id text PRIMARY KEY, role text, model text, started timestamptz, ended timestamptz, result text,
    duration_ms bigint, tokens bigint, cost numeric);
  CREATE TABLE calls (key text UNIQUE, run text, root text, ts timestamptz, model text, input bigint, output bigint,
    cache_read bigint, cost numeric, wasted boolean);
  CREATE INDEX ON runs (ended); CREATE INDEX ON calls (ts); CREATE INDEX ON calls (root)`;

/** @param {string} url */
async function connect(url) {
  const client = new (rival('pg').Client)({ connectionString: url, options: '-c search_path=public' });
  await client.connect();
  return client;
}

/** @param {string} url @param {boolean} awaitsEachCall */
async function recorderOn(url, awaitsEachCall) {
  const recorder = await Recorder.open(url);
  return async () => {
    const run = await recorder.begin({ role: 'feature', model: 'large' });
    for (let call = 0; call < CALLS; call++) {
      const tokens = { input: 1200, output: 300, cacheRead: 9000 };
      const stored = run.spend({ tokens, cost: 0.01, key: `${run.id}/${call}` });
      if (awaitsEachCall) await stored;
    }
    await run.end({ state: 'succeeded' });
  };
}

/**
 * Each side connects, and gives a function that records one run.
 * @type {Record<string, (url: string) => Promise<() => Promise<void>>>}
 */
const SIDES = {
  runcore: (url) => recorderOn(url, false),
  awaited: (url) => recorderOn(url, true),
  async plain(url) {
    const client = await connect(url);
    const begin = "INSERT INTO runs (id, role, model, started) VALUES ($1, 'feature', 'large', now())";
    const spend = "INSERT INTO calls VALUES ($1, $2, $2, now(), 'large', 1200, 300, 9000, 0.01, false)";
    const end = "UPDATE runs SET ended = now(), result = 'no_change', tokens = $2, cost = $3 WHERE id = $1";
    return async () => {
      const id = randomUUID();
      await client.query({ name: 'begin', text: begin, values: [id] });
      for (let call = 0; call < CALLS; call++) {
        await client.query({ name: 'spend', text: spend, values: [`${id}/${call}`, id] });
      }
      await client.query({ name: 'end', text: end, values: [id, 10_500 * CALLS, 0.01 * CALLS] });
    };
  },
};

/**
 * One of the processes that record. It warms up, waits for the start and reports its rate.
 * @param {string} side @param {string} url
 */
async function work(side, url) {
  const recordRun = await SIDES[side](url);
  for (let run = 0; run < 20; run++) await recordRun();
  process.send?.('ready');
  await once(process, 'message');
  const start = performance.now();
  let runs = 0;
  for (; performance.now() - start < SECONDS * 1000; runs++) await recordRun();
  process.send?.(runs / (performance.now() - start) * 1000, () => process.exit());
}

/** @param {Server} server @param {string} side @param {number} processes */
async function runsPerSecond(server, side, processes) {
  const url = server.newDatabase();
  if (side === 'plain') server.psql(url, PLAIN_TABLES);
  const workers = Array.from({ length: processes }, () => fork(__filename, [side, url]));
  const answers = () => Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  await answers();
  for (const worker of workers) worker.send('start');
  return (await answers()).reduce((sum, rate) => sum + rate, 0);
}

async function fleet() {
  const server = await Server.create({ settings: { max_connections: '200' } });
  const columns = ['Processes', 'runcore', 'plain pg', 'Ratio', 'runcore, awaiting each call'];
  table(`Whole runs of ${CALLS} calls a second, on PostgreSQL`, ...columns);
  for (const processes of [1, 4, 8, 16]) {
    const ours = await runsPerSecond(server, 'runcore', processes);
    const theirs = await runsPerSecond(server, 'plain', processes);
    const awaited = await runsPerSecond(server, 'awaited', processes);
    row(`${processes}`, ours.toFixed(0), theirs.toFixed(0), ratio(ours, theirs), awaited.toFixed(0));
  }
  await server.stop();
}

/** The rival gets the easier job: its rows have repeated keys and verdicts resolved beforehand. */
const FILL_PLAIN_TABLES = `
  INSERT INTO runs SELECT id, role, model, started_at, ended_at, result, duration_ms, tokens, cost_usd
    FROM runcore.runs;
  INSERT INTO calls SELECT key, run_id, call #>> '{runPath,0}', ts, calls.model, input_tokens, output_tokens,
    cache_read_tokens, cost_usd, result = 'error' FROM runcore.calls LEFT JOIN runs ON id = run_id ORDER BY ts;
  VACUUM ANALYZE`;

const SUMS = 'sum(cost) AS n, count(*), sum(input), sum(output), sum(cache_read), sum(cost) FILTER (WHERE wasted)';

/**
 * @typedef {{ since: number, oldTree: { id: string } }} Expected
 * @typedef {{ name: string, ours: (recorder: Recorder) => Promise<number>, sql?: string }} Question
 */

/**
 * The questions of `scale.cjs`. Each side's answer is one number: for SQL, the sum of the column `n`.
 * @param {Expected} expected @returns {Question[]}
 */
function questions({ since, oldTree }) {
  /** @param {import('../node/types/index').SpendQuery} query */
  const spend = (query) => async (/** @type {Recorder} */ { ledger }) => (await ledger.rollup(query)).total.amount;
  const lastDay = `to_timestamp(${since / 1000})`;
  return [
    {
      name: 'budget of the last day',
      ours: spend({ since, budget: 500 }),
      sql: `SELECT model, ${SUMS} FROM calls WHERE ts >= ${lastDay} GROUP BY 1`,
    },
    {
      name: 'spend of an old tree',
      ours: spend({ where: { run: oldTree.id } }),
      sql: `SELECT model, ${SUMS} FROM calls WHERE root = '${oldTree.id}' GROUP BY 1`,
    },
    { name: 'all spend by model', ours: spend({ by: 'model' }), sql: `SELECT model, ${SUMS} FROM calls GROUP BY 1` },
    {
      name: 'all spend by day',
      ours: spend({ by: 'day', timeZone: 'Asia/Kolkata' }),
      sql: `SELECT (ts AT TIME ZONE 'Asia/Kolkata')::date, ${SUMS} FROM calls GROUP BY 1`,
    },
    {
      name: 'runs of the last day',
      ours: async ({ history }) => (await history.rows({ since })).rows.length,
      sql: `SELECT *, 1 AS n FROM runs WHERE ended >= ${lastDay} ORDER BY ended DESC`,
    },
    {
      name: 'all runs by role',
      ours: async ({ history }) => (await history.summary()).total.runs,
      sql: `SELECT role, count(*) AS n, count(*) FILTER (WHERE result = 'changed'), sum(tokens), sum(cost),
        sum(duration_ms) FROM runs GROUP BY 1`,
    },
    { name: 'pending merges', ours: async (recorder) => (await recorder.pendingMerges()).length },
  ];
}

/** The times of the first call and of the usual later one. @param {() => Promise<number>} ask */
async function timeCalls(ask) {
  const times = [];
  let answer = NaN;
  for (let call = 0; call < 6; call++) {
    const start = performance.now();
    answer = await ask();
    times.push(performance.now() - start);
  }
  return { first: times[0], again: median(times.slice(1)), answer };
}

/** @param {string} url @param {Question} question */
async function timeOurs(url, question) {
  const recorder = await Recorder.open(url);
  const timed = await timeCalls(() => question.ours(recorder));
  await recorder.close();
  return timed;
}

/** @param {string} url @param {string} sql */
async function timeTheirs(url, sql) {
  const client = await connect(url);
  const sumOf = (/** @type {{ n: string }[]} */ rows) => rows.reduce((sum, { n }) => sum + Number(n), 0);
  const timed = await timeCalls(async () => sumOf((await client.query(sql)).rows));
  await client.end();
  return timed;
}

/** A database with some days of records. @param {Server} server @param {string} home @param {string[]} options */
function loadRecords(server, home, options) {
  const generated = execFileSync(process.execPath, [GENERATOR, home, ...options]);
  const url = server.newDatabase();
  const start = performance.now();
  execFileSync(process.execPath, [COMMAND, 'copy', home, url], { stdio: ['ignore', 'ignore', 2] });
  const copyMs = performance.now() - start;
  fs.rmSync(home, { recursive: true });
  return { url, copyMs, questions: questions(JSON.parse(generated.toString())) };
}

/** @param {string} scratch @param {number} seed */
async function database(scratch, seed) {
  const days = Number(process.env.RUNCORE_BENCH_DAYS ?? 365);
  const server = await Server.create({ settings: { max_wal_size: '4GB', work_mem: '64MB' } });
  const home = path.join(scratch, 'to-copy');
  const load = (/** @type {number} */ n) => loadRecords(server, home, ['--days', `${n}`, '--seed', `${seed}`]);
  const tenth = load(days / 10);
  const year = load(days);
  const size = server.psql(year.url, 'SELECT pg_size_pretty(pg_database_size(current_database()))');
  server.psql(year.url, `${PLAIN_TABLES}; ${FILL_PLAIN_TABLES}`);
  server.admin('CHECKPOINT');

  table(`The usual questions, on ${days} days in PostgreSQL`, 'Question', 'A tenth', 'runcore', 'SQL', 'Ratio');
  for (const [index, question] of year.questions.entries()) {
    const small = await timeOurs(tenth.url, tenth.questions[index]);
    const ours = await timeOurs(year.url, question);
    const theirs = question.sql ? await timeTheirs(year.url, question.sql) : undefined;
    if (theirs && Math.abs(ours.answer - theirs.answer) > 1e-6) {
      throw new Error(`${question.name}: ${ours.answer} is not ${theirs.answer}`);
    }
    for (const call of /** @type {const} */ (['first', 'again'])) {
      const beside = theirs ? [time(theirs[call]), ratio(theirs[call], ours[call])] : ['', ''];
      row(`${question.name} (${call})`, time(small[call]), time(ours[call]), ...beside);
    }
  }
  console.log(`\nCopying the records in and indexing them took ${time(year.copyMs)}, and they take ${size} there.`);
  await server.stop();
}

if (require.main === module) work(process.argv[2], process.argv[3]);

module.exports = { parts: { fleet, database } };
