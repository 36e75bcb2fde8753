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
const { eventTypes, groupFields, widthColumns, recoveryPrefix, missingValueTexts } = JSON.parse(native.tumwaterTables());
const [HISTORY_GREP_VALUE_ERROR, HISTORY_RESULT_VALUE_ERROR, HISTORY_MODEL_VALUE_ERROR, HISTORY_BY_VALUE_ERROR] = missingValueTexts;
const typeNames = Object.keys(eventTypes), kinds = Object.values(eventTypes);
/** A bit for the length of each. @param {string[]} types */
const lengthsOf = (types) => types.reduce((bits, type) => bits | 1 << type.length, 0);
const ALL_LENGTHS = lengthsOf(typeNames), MERGE_LENGTHS = lengthsOf(typeNames.filter((type) => eventTypes[type].side));
const logs = new native.TumwaterLogs();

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

/** The code of a type, or -1. Most types are ruled out by their length, which is far quicker than a search.
 * @param {unknown} type @param {number} lengths Those of the types that matter. */
const codeOf = (type, lengths) => (typeof type === 'string' && lengths >>> type.length & 1 ? typeNames.indexOf(type) : -1);

/** @param {Cells} cells @param {Event} event */
function pushEvent(cells, event) {
  const code = codeOf(event.type, ALL_LENGTHS);
  if (code < 0) return;
  cells.push(code);
  for (const field of kinds[code].fields) cells.push(event[field]);
}

/** @type {Api['runRows']} */
function runRows(events, limit, role) {
  const given = new native.TumwaterEvents();
  sendInBatches(events, 0, pushEvent, (cells, text) => given.add(cells, text));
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
function bucketMergeEvents(events) {
  const pins = new Map(), outcomes = new Map();
  fillBuckets(Array.isArray(events) ? events : Array.from(events), kinds.map(({ side }) => side && { pins, outcomes }[side]));
  return { mergeQueuedByRunner: pins, outcomeByRunner: outcomes };
}

/** @param {readonly Event[]} events @param {(Map<unknown, Event[]> | null)[]} buckets By the code of a type. */
function fillBuckets(events, buckets) {
  for (let i = 0; i < events.length; i++) {
    const event = events[i], code = codeOf(event.type, MERGE_LENGTHS), bucket = code >= 0 && buckets[code];
    if (bucket && !bucket.get(event.source)?.push(event)) bucket.set(event.source, [event]);
  }
}

/** What Rust has been told of a list of pins and the outcomes that go with it.
 * @typedef {{ index: import('../types/native').TumwaterMerges, outcomes: Event[], pinCount: number, outcomeCount: number }} Known */

/** @type {WeakMap<Event[], Known>} */
const indexes = new WeakMap();
/** @type {Event[]} */
const NO_EVENTS = [];

/** Brings events into the processor's cache. One source's lie far apart, and only a short loop waits for many at once.
 * @param {Event[]} events @param {number} from */
function prefetch(events, from) {
  let seen = 0;
  for (let i = from; i < events.length; i++) {
    const { commit, summary } = events[i];
    seen += (commit?.length ? 1 : 0) + (summary?.length ? 1 : 0);
  }
  return seen;
}

/** @param {Event[]} pins @param {Event[]} outcomes */
function indexOf(pins, outcomes) {
  let known = indexes.get(pins);
  if (known?.outcomes !== outcomes || pins.length < known.pinCount || outcomes.length < known.outcomeCount) {
    indexes.set(pins, known = { index: new native.TumwaterMerges(), outcomes, pinCount: 0, outcomeCount: 0 });
  }
  if (known.pinCount < pins.length || known.outcomeCount < outcomes.length) sendNewEvents(pins, known);
  return known.index;
}

/** @param {Event[]} pins @param {Known} known */
function sendNewEvents(pins, { index, outcomes, pinCount, outcomeCount }) {
  // Should an event's getter throw halfway, the next call starts afresh.
  indexes.delete(pins);
  prefetch(pins, pinCount);
  sendInBatches(pins, pinCount, pushPin, (cells, text) => index.addPins(cells, text));
  prefetch(outcomes, outcomeCount);
  sendInBatches(outcomes, outcomeCount, pushOutcome, (cells, text) => index.addOutcomes(cells, text));
  indexes.set(pins, { index, outcomes, pinCount: pins.length, outcomeCount: outcomes.length });
}

/** @param {Cells} cells @param {Event} pin */
function pushPin(cells, { ts, commit, summary }) {
  // Only the start of a summary can matter, and most differ from the first letter on.
  const head = typeof summary === 'string' && summary[0] === recoveryPrefix[0] ? summary.slice(0, recoveryPrefix.length) : null;
  cells.push(ts).push(commit).push(head);
}

/** @param {Cells} cells @param {Event} outcome */
const pushOutcome = (cells, outcome) => cells.push(outcome.ts).push(outcome.commit).push(outcome.result).push(codeOf(outcome.type, MERGE_LENGTHS));

/** @type {Api['resolveQueuedResult']} */
function resolveQueuedResult(end, mergeQueuedByRunner, outcomeByRunner, claimTop, joinStarts, floorTs) {
  const { source } = end, pins = mergeQueuedByRunner.get(source) ?? NO_EVENTS, outcomes = outcomeByRunner.get(source) ?? NO_EVENTS;
  const index = indexOf(pins, outcomes);
  const started = joinStarts?.size ? joinStarts.get(`${end.source}#${end.run}`) : undefined;
  const cells = CellWriter.take().push(end.ts).push(end.heldOnBranch).push(started).push(floorTs).push(claimTop.get(source));
  const numbers = cells.end();
  if (!index.resolve(numbers, cells.units > 0 ? cells.text : undefined)) return null;
  const top = numbers[0], pinAt = numbers[1], outcomeAt = numbers[2];
  claimTop.set(source, top);
  if (pinAt < 0) return null;
  const pin = pins[pinAt], outcome = outcomes[outcomeAt], { commit } = pin, { result } = outcome;
  return { result: typeof result === 'string' ? result : index.verdict(outcomeAt), sha: typeof commit === 'string' ? commit : index.sha(pinAt), pin, outcome };
}

/** @param {readonly RunRow[]} rows @param {'role' | 'model'} by @returns {[any[], any]} */
function summarize(rows, by) {
  const given = new native.TumwaterRows();
  sendInBatches(rows, 0, (cells, row) => {
    cells.push(by === 'role' ? row.role : row.model).push(row.result).push(row.ts).push(row.tokens).push(row.costUsd).push(row.durationMs);
  }, (cells, text) => given.add(cells, text));
  const [n, doubles, , names] = given.summarize();
  const groups = [];
  for (let i = 0, d = 0; i < n.length; i += 8, d += 3) {
    const [name, runs, changes, idle, refused, problems, tokens, isTimed] = n.subarray(i, i + 8);
    const counts = { runs, changes, none: idle, refused, problems, tokens, costUsd: doubles[d], lastChangeTs: known(doubles[d + 1]) };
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
