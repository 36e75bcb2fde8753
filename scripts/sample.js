'use strict';
// Writes examples/sample: ten invented days of a small harness, as a Recorder would have left them.
// It is the same every time, since the manual quotes it.

const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const DAY = 24 * 60 * MINUTE;
const HOST = 'build-1';
const LAST_MORNING = Date.UTC(2026, 10, 20, 9);

/**
 * @typedef {object} Plan
 * @property {string} role
 * @property {string} model
 * @property {number} start
 * @property {number} seconds
 * @property {number} cents
 * @property {string} [summary] A run with a summary has made a change.
 * @property {string[]} [verdicts] One for each attempt to merge.
 * @property {string} [error]
 * @property {Plan} [parent]
 */

/** @typedef {{ ts: number | string } & Record<string, unknown>} Line */

/** @type {Record<string, string[]>} */
const STAGES = { feature: ['plan', 'edit', 'test'], bugfix: ['reproduce', 'edit'], qa: ['review'], ci: ['triage'] };
/** @type {Record<string, number>} */
const TOKENS_PER_CENT = { large: 790, medium: 1500, small: 2900 };
const FEATURES = [
  'Add a --json flag to the status command', 'Stream large uploads', 'Retry a failed webhook',
  'Page the search results',
  'Export invoices as CSV', 'Add a dark theme', 'Rate-limit the login form', 'Move sessions to the database',
  'Show progress during an import', 'Sign outgoing requests', 'Add a health endpoint', 'Batch the audit log',
];
/** The features that did not merge at the first attempt, by their index. @type {Record<number, string[]>} */
const ODD_VERDICTS = { 3: ['merge_conflict', 'changed'], 7: ['rejected'] };
const FIXES = [
  'Close the socket after a timeout', 'Escape names in the sitemap', 'Keep the cursor on a reload',
  'Round totals once', 'Sort tags without regard to case', 'Accept a trailing slash',
];

let draws = 0;
const hex = () => createHash('sha256').update(`sample ${draws++}`).digest('hex');
/** @param {number} least @param {number} most */
const between = (least, most) => least + (parseInt(hex().slice(0, 8), 16) % (most - least + 1));
const uuid = () => hex().replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');

/** The working days before the last. @returns {Plan[]} */
function earlierDays() {
  /** @type {Plan[]} */
  const plans = [];
  const fixes = FIXES.values();
  FEATURES.forEach((summary, index) => {
    const daysAgo = [9, 9, 8, 7, 7, 4, 3, 3, 3, 2, 1, 1][index];
    const start = LAST_MORNING - daysAgo * DAY + (index % 3) * 150 * MINUTE + between(0, 1800) * SECOND;
    const model = index % 4 === 2 ? 'medium' : 'large';
    const work = { role: 'feature', model, start, seconds: between(420, 1500), cents: between(45, 210) };
    const verdicts = ODD_VERDICTS[index] ?? ['changed'];
    const feature = index === 1 ? { ...work, error: '3 tests failed' } : { ...work, summary, verdicts };
    const review = { role: 'qa', model: 'small', start: start + 5 * MINUTE, seconds: between(50, 110) };
    plans.push(feature, { ...review, cents: between(3, 14), parent: feature });
    if (index % 2 === 0) {
      const fix = { role: 'bugfix', model: 'medium', start: start + 60 * MINUTE, seconds: between(150, 500) };
      plans.push({ ...fix, cents: between(15, 60), summary: fixes.next().value, verdicts: ['changed'] });
    }
  });
  return plans;
}

/** @returns {Plan[]} */
function lastDay() {
  /** @param {string} role @param {string} model @param {number} minute @param {number} seconds @param {number} cents */
  const run = (role, model, minute, seconds, cents) => ({
    role, model, start: LAST_MORNING + minute * MINUTE, seconds, cents,
  });
  const rewrite = {
    ...run('feature', 'large', 20, 1302, 174),
    summary: 'Rewrite the config loader',
    verdicts: ['merge_conflict', 'rejected'],
  };
  const watch = 'Add a --watch flag to the build command';
  return [
    { ...run('feature', 'large', 0, 744, 61), summary: watch, verdicts: ['changed'] },
    { ...run('bugfix', 'small', 3, 372, 8), summary: 'Fix an off-by-one in the retry budget', verdicts: ['changed'] },
    { ...run('bugfix', 'small', 13, 183, 5), summary: 'Handle an empty config file', verdicts: ['merge_conflict'] },
    rewrite,
    { ...run('qa', 'small', 37, 78, 4), parent: rewrite },
    { ...run('ci', 'small', 44, 36, 1), error: '429 rate limit exceeded' },
    { ...run('feature', 'large', 48, 594, 47), summary: 'Cache the parsed config', verdicts: [] },
  ];
}

/** @type {Line[]} */
const events = [];
/** @type {Line[]} */
const calls = [];
/** @type {object[]} */
const rows = [];
/** @type {Record<string, number>} */
const numbers = { feature: 28, bugfix: 10, qa: 20, ci: 8 };
/** @type {Map<Plan | undefined, string>} */
const ids = new Map();

/** @param {Plan} plan @param {number} ts @param {string} type @param {object} fields */
function log(plan, ts, type, fields) {
  events.push({ ts, source: plan.role, type, ...fields, runId: ids.get(plan) });
}

/** Logs a run's stages, each with two calls, and gives the tokens that they took. @param {Plan} plan */
function work(plan) {
  const stages = STAGES[plan.role];
  const shares = [[1], [0.3, 0.7], [0.15, 0.6, 0.25]][stages.length - 1];
  const runPath = plan.parent ? [ids.get(plan.parent), ids.get(plan)] : [ids.get(plan)];
  let elapsed = 0;
  let allTokens = 0;
  stages.forEach((stage, index) => {
    const start = plan.start + Math.round(elapsed * plan.seconds) * SECOND;
    log(plan, start, 'run_stage', { stage });
    for (const [after, part] of [[4, 0.4], [9, 0.6]]) {
      const cents = plan.cents * shares[index] * part;
      const count = Math.round(cents * TOKENS_PER_CENT[plan.model]);
      const tokens = {
        input: Math.round(count * 0.25), output: Math.round(count * 0.05), cacheRead: Math.round(count * 0.7),
      };
      allTokens += tokens.input + tokens.output + tokens.cacheRead;
      const cost = { amount: Number((cents / 100).toFixed(6)), currency: 'USD', source: 'reported' };
      const fields = { model: plan.model, tokens, cost, role: plan.role, stage, runId: ids.get(plan), runPath };
      calls.push({ ts: new Date(start + after * SECOND).toISOString(), ...fields });
    }
    elapsed += shares[index];
  });
  return allTokens;
}

/** @param {Plan} plan @param {number} end @param {string} commit */
function merge(plan, end, commit) {
  plan.verdicts?.forEach((result, attempt) => {
    const queuedAt = end + attempt * 3 * MINUTE;
    const summary = `recovered leftover work from ${plan.role}`;
    if (attempt > 0) log(plan, queuedAt, 'merge_queued', { commit, summary });
    const reason = result === 'rejected' ? 'it breaks the old format' : undefined;
    log(plan, queuedAt + 2 * MINUTE, result === 'changed' ? 'merge_done' : 'merge_failed', { commit, result, reason });
  });
}

/** @param {Plan} plan */
function record(plan) {
  const { role, model, start, summary, error } = plan;
  const id = uuid();
  const run = ++numbers[role];
  const end = start + plan.seconds * SECOND;
  const commit = summary && hex().slice(0, 7);
  const parentRunId = ids.get(plan.parent);
  ids.set(plan, id);

  log(plan, start, 'run_start', { run, model, parentRunId, host: HOST });
  const tokens = work(plan);
  if (commit) log(plan, end, 'merge_queued', { commit, summary });
  const success = commit ? 'queued' : 'no_change';
  const result = error ? 'error' : success;
  const stage = STAGES[role].at(-1);
  const totals = { durationMs: end - start, tokens, costUsd: plan.cents / 100, unpricedCalls: 0 };
  log(plan, end, 'run_end', { run, result, summary, error, commit, stage, ...totals });
  if (commit) merge(plan, end, commit);

  const outcome = { state: error ? 'failed' : 'succeeded', endedAt: end, resultRef: commit, failure: error };
  const row = {
    id, kind: role, startedAt: start, stage, ...outcome, parentRunId, host: HOST, recorder: { run, model },
  };
  if (start >= LAST_MORNING) rows.unshift(row);
}

[...earlierDays(), ...lastDay()].sort((a, b) => a.start - b.start).forEach(record);

const folder = path.join(__dirname, '..', 'examples', 'sample');
/** @param {string} name @param {Line[]} records */
function writeLines(name, records) {
  const inOrder = records.toSorted((a, b) => new Date(a.ts).getTime() - new Date(b.ts).getTime());
  fs.writeFileSync(path.join(folder, name), inOrder.map((line) => `${JSON.stringify(line)}\n`).join(''));
}
writeLines('events.jsonl', events);
writeLines('spend-ledger.jsonl', calls);
fs.writeFileSync(path.join(folder, 'runs.json'), `${JSON.stringify({ schemaVersion: 2, runs: rows }, null, 2)}\n`);
