'use strict';
// A drop-in for tumwater's event log and history modules.

const { CellWriter, cellsOf, sendInBatches } = require('./cells.js');
const { known, native, parseArrays } = require('./native.js');

/** @typedef {import('../types/tumwater').Event} Event */
/** @typedef {import('../types/tumwater').RunRow} RunRow */
/** @typedef {InstanceType<typeof CellWriter>} Cells */
/** @typedef {typeof import('../types/tumwater')} Api */

const POLL_MS = 250;
const PARENT_CHECK_MS = 2000;

/** @type {import('../types/native').TumwaterTables} */
const { groupFields, widthColumns, missingValueTexts } = JSON.parse(native.tumwaterTables());
const [HISTORY_GREP_VALUE_ERROR, HISTORY_RESULT_VALUE_ERROR, HISTORY_MODEL_VALUE_ERROR, HISTORY_BY_VALUE_ERROR] = missingValueTexts;
const logs = new native.TumwaterLogs();

/** @type {typeof import('./tumwater-events.js') | undefined} */
let loadedEvents;
/** A command has no use for it, and starts sooner without. */
const eventsModule = () => (loadedEvents ??= require('./tumwater-events.js'));

/** @param {import('../types/tumwater').Role} role */
const roleList = (role) => (role === null || role === undefined ? null : [role].flat().filter((id) => typeof id === 'string'));

/** @param {Event} event @param {string} edits */
function applyEdits(event, edits) {
  for (const { key, value, from } of JSON.parse(edits)) {
    event[key] = from ? event[from] : value;
    if (from) delete event[from];
  }
  return event;
}

/** @type {Api['logEvent']} */
function logEvent(root, event) {
  const written = { ts: Date.now(), ...event };
  const edits = logs.append(root, JSON.stringify(written));
  return edits === null ? written : applyEdits(written, edits);
}

/** @type {Api['parseEventLine']} */
function parseEventLine(line) {
  const edits = native.tumwaterEdits(String(line));
  return edits === null ? null : applyEdits(JSON.parse(line), edits);
}

/** @type {Api['readEventsTailWithEnd']} */
function readEventsTailWithEnd(root, limit) {
  const [events, coveredEnd] = logs.tail(root, Number(limit));
  return { events: parseArrays(events), coveredEnd };
}

/** @type {Api['readEvents']} */
function readEvents(root, limit = 200) {
  return readEventsTailWithEnd(root, limit).events;
}

/** @type {Api['readWindowEvents']} */
function readWindowEvents(root, fromKey) {
  const [events, coversFullWindow, liveEnd, logState] = logs.window(root, String(fromKey), process.env.TZ);
  return { events: parseArrays(events), coversFullWindow, liveEnd, logState };
}

/** @type {Api['readEventsSince']} */
function readEventsSince(root, sinceMs) {
  const [cutoff, events, covered] = logs.since(root, Number(sinceMs), Date.now(), process.env.TZ);
  return { cutoff, events: parseArrays(events), covered };
}

/** Makes the rows that Rust hands over in batches.
 * @template T @param {(sink: import('../types/native').RowSink) => T} read @returns {[RunRow[], T]} */
function collectRows(read) {
  /** @type {RunRow[]} */
  let rows = [];
  const answer = read((columns, first, total) => setRows(first === 0 ? rows = new Array(total).fill(null) : rows, first, columns));
  return [rows, answer];
}

/** @param {RunRow[]} rows @param {number} index @param {import('../types/native').Columns} columns */
function setRows(rows, index, [n, doubles, text, names, none]) {
  for (let i = 0, d = 0, at = 0, end = n.length; i < end; i += 10, d += 2) {
    /** @type {RunRow} */
    const row = rows[index++] = {
      ts: null,
      time: text.slice(at, at = n[i + 1]),
      tokens: n[i + 2],
      costUsd: /** @type {any} */ (null),
      role: names[n[i + 3]],
      run: n[i + 4],
      result: names[n[i + 5]],
      model: names[n[i + 6]],
      durationMs: null,
      usage: text.slice(at, at = n[i + 8]),
      detail: text.slice(at, at = n[i + 9]),
    };
    // A field that starts as `null` keeps the box that a double comes in. Otherwise V8 makes a second one.
    row.ts = n[i] === 0 ? doubles[d] : names[n[i]] === '' ? undefined : JSON.parse(names[n[i]]);
    row.costUsd = doubles[d + 1];
    const duration = n[i + 7];
    if (duration !== none) row.durationMs = duration;
  }
}

/** @type {Api['runRows']} */
function runRows(events, limit, role) {
  const given = eventsModule().sendEvents(events);
  return collectRows((sink) => given.rows(Number(limit), roleList(role), process.env.TZ, sink))[0];
}

/** @type {Api['readRunRows']} */
function readRunRows(root, limit, role) {
  return collectRows((sink) => logs.lastRows(root, Number(limit), roleList(role), process.env.TZ, sink))[0];
}

/** @type {Api['readRunRowsSince']} */
function readRunRowsSince(root, sinceMs, role, untilMs = null) {
  const until = untilMs === null ? null : Number(untilMs);
  const [rows, covered] = collectRows((sink) => logs.rowsSince(root, [Number(sinceMs), until], roleList(role), Date.now(), process.env.TZ, sink));
  return { rows, covered };
}

/** @type {Api['bucketMergeEvents']} */
const bucketMergeEvents = (events) => eventsModule().bucketMergeEvents(events);

/** @type {Api['resolveQueuedResult']} */
const resolveQueuedResult = (end, pins, outcomes, claimTop, joinStarts, floorTs) => eventsModule().resolveQueuedResult(end, pins, outcomes, claimTop, joinStarts, floorTs);

/** @param {readonly RunRow[]} rows @param {'role' | 'model'} by @returns {[any[], any]} */
function summarize(rows, by) {
  const given = new native.TumwaterRows();
  sendInBatches(rows, 0, (cells, row) => {
    cells.push(by === 'role' ? row.role : row.model).push(row.result).push(row.ts).push(row.tokens).push(row.costUsd).push(row.durationMs);
  }, (cells, text) => given.add(cells, text));
  const [n, doubles, , names] = given.summarize();
  const groups = [];
  for (let i = 0, d = 0; i < n.length; i += 8, d += 3) {
    const [name, runs, changes, none, refused, problems, tokens, isTimed] = n.subarray(i, i + 8);
    const counts = { runs, changes, none, refused, problems, tokens, costUsd: doubles[d], lastChangeTs: known(doubles[d + 1]) };
    groups.push({ [i + 8 < n.length ? by : 'role']: names[name], ...counts, ...(isTimed ? { durationMs: doubles[d + 2] } : {}) });
  }
  return [groups, groups.pop()];
}

/** @type {Api['summarizeRunRows']} */
function summarizeRunRows(rows) {
  const [roles, total] = summarize(rows, 'role');
  return { roles, total };
}

/** @type {Api['summarizeRunRowsByModel']} */
function summarizeRunRowsByModel(rows) {
  const [models, total] = summarize(rows, 'model');
  return { models, total };
}

/** @param {Record<string, any>[]} groups @param {Record<string, any>} total @param {'role' | 'model'} by */
function renderGroups(groups, total, by) {
  const values = [...groups, total].flatMap((group) => [by, ...groupFields].map((field) => group[field]));
  return native.tumwaterRenderSummary(...cellsOf(values), by === 'model', process.env.TZ);
}

/** @type {Api['renderSummary']} */
const renderSummary = ({ roles, total }) => renderGroups(roles, total, 'role');

/** @type {Api['renderModelSummary']} */
const renderModelSummary = ({ models, total }) => renderGroups(models, total, 'model');

/** @param {Cells} cells @param {RunRow} row */
const pushPadded = (cells, row) => cells.push(row.role).push(row.run).push(row.result).push(row.model).push(row.durationMs).push(row.usage);

/** @param {(column: keyof import('../types/tumwater').Widths, index: number) => number} widthOf @returns {any} */
const makeWidths = (widthOf) => Object.fromEntries(widthColumns.map((column, index) => [column, widthOf(column, index)]));

/** @type {Api['widestWidths']} */
function widestWidths(rows) {
  let widest = makeWidths(() => 0);
  sendInBatches(rows, 0, pushPadded, (cells, text) => {
    const widths = native.tumwaterWidths(cells, text);
    widest = widenWidths(widest, makeWidths((_, index) => widths[index]));
  });
  return widest;
}

/** @type {Api['widenWidths']} */
const widenWidths = (a, b) => makeWidths((column) => Math.max(a[column], b[column]));

/** @type {Api['renderRow']} */
function renderRow(row, widths) {
  const cells = pushPadded(CellWriter.take(), row).push(row.time).push(row.detail);
  cells.push(widths.role).push(widths.run).push(widths.result).push(widths.model).push(widths.duration).push(widths.usage);
  return native.tumwaterRenderRow(cells.end(), cells.text);
}

/** @template T @param {[string | null, T | null]} outcome @returns {T} */
function orExit([refusal, value]) {
  if (refusal !== null) {
    process.stderr.write(refusal);
    process.exit(1);
  }
  return /** @type {T} */ (value);
}

/** @type {Api['parseHistoryResultList']} */
const parseHistoryResultList = (raw) => JSON.parse(orExit(native.tumwaterList(false, raw)));

/** @type {Api['parseHistoryModelList']} */
const parseHistoryModelList = (raw) => JSON.parse(orExit(native.tumwaterList(true, raw)));

/** @param {string} text */
function print(text) {
  if (text !== '') process.stdout.write(text);
}

/** @type {Api['cmdHistory']} */
async function cmdHistory(root, args, seams = {}) {
  const [output, following] = orExit(logs.command(root, args, seams.roleIds, Date.now(), process.env.TZ));
  output.forEach(print);
  if (following === null) return;
  const ppid = seams.ppid ?? (() => process.ppid);
  const parent = ppid();
  if (parent === 1) return;
  /** @type {NodeJS.Timeout[]} */
  const timers = [];
  await new Promise((resolve, reject) => {
    /** @param {number} ms @param {() => unknown} tick */
    const every = (ms, tick) => timers.push(setInterval(() => Promise.resolve().then(tick).catch(reject), ms));
    every(POLL_MS, () => print(following.poll()));
    every(seams.intervalMs ?? PARENT_CHECK_MS, () => ppid() !== parent && resolve(undefined));
  }).finally(() => timers.forEach(clearInterval));
}

module.exports = {
  logEvent, parseEventLine, readEvents, readEventsTailWithEnd, readWindowEvents, readEventsSince,
  runRows, readRunRows, readRunRowsSince, bucketMergeEvents, resolveQueuedResult,
  summarizeRunRows, summarizeRunRowsByModel, widestWidths, widenWidths, renderRow, renderSummary, renderModelSummary,
  cmdHistory, parseHistoryResultList, parseHistoryModelList,
  HISTORY_GREP_VALUE_ERROR, HISTORY_RESULT_VALUE_ERROR, HISTORY_MODEL_VALUE_ERROR, HISTORY_BY_VALUE_ERROR,
};
