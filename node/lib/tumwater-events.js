'use strict';
// The part of tumwater's drop-in that takes the caller's own events to Rust.

const { CellWriter, sendInBatches } = require('./cells.js');
const { native } = require('./native.js');

/** @typedef {import('../types/tumwater').Event} Event */
/** @typedef {InstanceType<typeof CellWriter>} Cells */
/** @typedef {typeof import('../types/tumwater')} Api */

/** @type {import('../types/native').TumwaterEventTables} */
const { eventTypes, recoveryPrefix } = JSON.parse(native.tumwaterEventTables());
const typeNames = Object.keys(eventTypes), kinds = Object.values(eventTypes);
/** A bit for the length of each. @param {string[]} types */
const lengthsOf = (types) => types.reduce((bits, type) => bits | 1 << type.length, 0);
const ALL_LENGTHS = lengthsOf(typeNames), MERGE_LENGTHS = lengthsOf(typeNames.filter((type) => eventTypes[type].side));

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

/** @param {readonly Event[]} events */
function sendEvents(events) {
  const given = new native.TumwaterEvents();
  sendInBatches(events, 0, pushEvent, (cells, text) => given.add(cells, text));
  return given;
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

module.exports = { sendEvents, bucketMergeEvents, resolveQueuedResult };
