'use strict';
// A drop-in for tumwater's event log and history modules.

const { native, parseArrays } = require('./native.js');
const { refuseUnknown } = require('./unknown-options.js');

/** @typedef {import('../types/tumwater').Event} Event */
/** @typedef {typeof import('../types/tumwater')} Api */

const {
  HISTORY_GREP_VALUE_ERROR, HISTORY_RESULT_VALUE_ERROR, HISTORY_MODEL_VALUE_ERROR, HISTORY_BY_VALUE_ERROR,
  HISTORY_RESULT_CLASSES, HISTORY_RESULT_FLAG_NAMES, HISTORY_SUMMARY_GROUPS,
  HISTORY_DEFAULT_RUNS, HISTORY_MAX_RUNS, HISTORY_SCAN_MAX_EVENTS,
  EVENTS_MAX_BYTES, EVENTS_KEEP, DEFAULT_EVENT_TAIL, SPARSE_WINDOW_NOTE,
} = JSON.parse(native.tumwaterConstants());

/**
 * The functions of a module, which is loaded only when one of them is first called. Most programs need just one of
 * the modules below, and start sooner without the others.
 * @template {Record<string, (...args: any[]) => any>} Module
 * @param {() => Module} load
 * @returns {Module}
 */
function lazily(load) {
  /** @type {Module | undefined} */
  let loaded;
  /** @param {unknown} _ @param {string} name */
  const get = (_, name) => (/** @type {unknown[]} */ ...args) => (loaded ??= load())[name](...args);
  return /** @type {Module} */ (new Proxy({}, { get }));
}

const { parseHistoryResultList, parseHistoryModelList, runCommand } = lazily(() => require('./tumwater/command.js'));
const { collectRows, roleList } = lazily(() => require('./tumwater/rows.js'));
const { runRows, bucketMergeEvents, resolveQueuedResult } = lazily(() => require('./tumwater/events.js'));
const {
  summarizeRunRows, summarizeRunRowsByModel, renderSummary, renderModelSummary,
  widestWidths, widenWidths, renderRow, runRowCells, runRowLine,
  runRowGrepHaystack, runRowsMatchingGrep, runRowsOnModels,
} = lazily(() => require('./tumwater/render.js'));

const logs = new native.TumwaterLogs();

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
function readEvents(root, limit = DEFAULT_EVENT_TAIL) {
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

/** @type {Api['eventLogState']} */
const eventLogState = (root) => logs.state(root);

/** @type {Api['readRunRows']} */
function readRunRows(root, limit, role) {
  return collectRows((sink) => logs.lastRows(root, Number(limit), roleList(role), process.env.TZ, sink));
}

/** @type {Api['readRunRowsSince']} */
function readRunRowsSince(root, sinceMs, role, untilMs = null) {
  const until = untilMs === null ? null : Number(untilMs);
  let covered = true;
  const rows = collectRows((sink) => {
    covered = logs.rowsSince(root, [Number(sinceMs), until], roleList(role), Date.now(), process.env.TZ, sink);
  });
  return { rows, covered };
}

/** @type {Api['historyClass']} */
const historyClass = (result) => native.tumwaterClass(typeof result === 'string' ? result : '');

/** @type {Api['parseHistoryResultClass']} */
const parseHistoryResultClass = (raw) => (typeof raw === 'string' ? native.tumwaterParseClass(raw) : null);

/** @type {Api['cmdHistory']} */
async function cmdHistory(root, args, seams = {}) {
  const { roleIds, ppid, intervalMs, tty, ...unknown } = seams;
  refuseUnknown('cmdHistory', unknown);
  await runCommand(logs.command(root, args, roleIds), { ppid, intervalMs, tty });
}

// Node finds the names for `import` only in a plain list like this.
module.exports = {
  logEvent, parseEventLine, readEvents, readEventsTailWithEnd, readWindowEvents, readEventsSince, eventLogState,
  runRows, readRunRows, readRunRowsSince, bucketMergeEvents, resolveQueuedResult,
  historyClass, parseHistoryResultClass, summarizeRunRows, summarizeRunRowsByModel,
  widestWidths, widenWidths, renderRow, renderSummary, renderModelSummary,
  runRowCells, runRowLine, runRowGrepHaystack, runRowsMatchingGrep, runRowsOnModels,
  cmdHistory, parseHistoryResultList, parseHistoryModelList,
  HISTORY_GREP_VALUE_ERROR, HISTORY_RESULT_VALUE_ERROR, HISTORY_MODEL_VALUE_ERROR, HISTORY_BY_VALUE_ERROR,
  HISTORY_RESULT_CLASSES, HISTORY_RESULT_FLAG_NAMES, HISTORY_SUMMARY_GROUPS,
  HISTORY_DEFAULT_RUNS, HISTORY_MAX_RUNS, HISTORY_SCAN_MAX_EVENTS,
  EVENTS_MAX_BYTES, EVENTS_KEEP, DEFAULT_EVENT_TAIL, SPARSE_WINDOW_NOTE,
};
