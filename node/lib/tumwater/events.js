'use strict';
// The part of tumwater's drop-in that takes the caller's own events to Rust.

const { sendInBatches } = require('../cells.js');
const { native } = require('../native.js');
const { collectRows, roleList } = require('./rows.js');

/** @typedef {import('../../types/tumwater').Event} Event */
/** @typedef {InstanceType<typeof import('../cells.js').CellWriter>} Cells */
/** @typedef {typeof import('../../types/tumwater')} Api */

/** The types that history reads. @type {Map<unknown, { code: number, keys: string[] }>} */
const eventTypes = new Map(
  Object.entries(JSON.parse(native.tumwaterEventTypes())).map(([type, keys], code) => [type, { code, keys }]),
);

/** A time that is not a number counts as missing. @param {unknown} ts */
const timeOrNaN = (ts) => (typeof ts === 'number' ? ts : NaN);

/** @param {Cells} cells @param {Event} event */
function pushEvent(cells, event) {
  const type = eventTypes.get(event.type);
  if (type === undefined) return;
  cells.push(type.code);
  for (const key of type.keys) cells.push(event[key]);
}

/** @type {Api['runRows']} */
function runRows(events, limit, role, join) {
  const unknown = Object.keys(join ?? {}).find((key) => key !== 'events' && key !== 'floorTs');
  if (unknown !== undefined) {
    throw new TypeError(`runRows: join has only events and floorTs, not ${JSON.stringify(unknown)}`);
  }
  const given = new native.TumwaterEvents(join ? timeOrNaN(join.floorTs) : undefined);
  if (join) sendInBatches(join.events, 0, pushEvent, (cells, text) => given.addToJoin(cells, text));
  sendInBatches(events, 0, pushEvent, (cells, text) => given.add(cells, text));
  return collectRows((sink) => given.rows(Number(limit), roleList(role), process.env.TZ, sink));
}

/** @param {Map<string, Event[]>} buckets @param {Event} event */
function addToBucket(buckets, event) {
  const bucket = buckets.get(event.source);
  if (bucket === undefined) buckets.set(event.source, [event]);
  else bucket.push(event);
}

/** @type {Api['bucketMergeEvents']} */
function bucketMergeEvents(events) {
  const mergeQueuedByRunner = new Map();
  const outcomeByRunner = new Map();
  for (const event of events) {
    const { type } = event;
    if (type === 'merge_queued') addToBucket(mergeQueuedByRunner, event);
    else if (type === 'merge_done' || type === 'merge_failed') addToBucket(outcomeByRunner, event);
  }
  return { mergeQueuedByRunner, outcomeByRunner };
}

/**
 * How much of a list of pins, and of the outcomes that go with it, has been sent to an index in Rust.
 * @typedef {object} Sent
 * @property {import('../../types/native').TumwaterMerges} index
 * @property {Event[]} outcomes
 * @property {number} pinCount
 * @property {number} outcomeCount
 */

/** @type {WeakMap<Event[], Sent>} */
const sentByPins = new WeakMap();
/** @type {Event[]} */
const NO_EVENTS = [];

/** @param {Cells} cells @param {Event} pin */
const pushPin = (cells, pin) => cells.push(pin.ts).push(pin.commit).push(pin.summary);

/** @param {Cells} cells @param {Event} outcome */
function pushOutcome(cells, outcome) {
  cells.push(outcome.ts).push(outcome.commit).push(outcome.result).push(outcome.type === 'merge_done');
}

/** Rust's index of two lists, which are assumed only to grow. @param {Event[]} pins @param {Event[]} outcomes */
function indexOf(pins, outcomes) {
  let sent = sentByPins.get(pins);
  if (sent?.outcomes !== outcomes || pins.length < sent.pinCount || outcomes.length < sent.outcomeCount) {
    sent = { index: new native.TumwaterMerges(), outcomes, pinCount: 0, outcomeCount: 0 };
  } else if (sent.pinCount === pins.length && sent.outcomeCount === outcomes.length) {
    return sent.index;
  }
  const { index } = sent;
  // Should an event's getter throw halfway, the next call starts afresh.
  sentByPins.delete(pins);
  sendInBatches(pins, sent.pinCount, pushPin, (cells, text) => index.addPins(cells, text));
  sendInBatches(outcomes, sent.outcomeCount, pushOutcome, (cells, text) => index.addOutcomes(cells, text));
  sentByPins.set(pins, { index, outcomes, pinCount: pins.length, outcomeCount: outcomes.length });
  return index;
}

/** @type {Api['resolveQueuedResult']} */
function resolveQueuedResult(end, mergeQueuedByRunner, outcomeByRunner, claimTop, joinStarts, floorTs) {
  const { source } = end;
  const pins = mergeQueuedByRunner.get(source) ?? NO_EVENTS;
  const outcomes = outcomeByRunner.get(source) ?? NO_EVENTS;
  const index = indexOf(pins, outcomes);
  const started = joinStarts?.size ? joinStarts.get(`${source}#${end.run}`) : undefined;
  const isHeld = end.heldOnBranch === true;
  const claim = index.resolve(timeOrNaN(end.ts), isHeld, timeOrNaN(started), timeOrNaN(floorTs), claimTop.get(source));
  if (claim === null) return null;
  const [claimed, pinIndex, outcomeIndex] = claim;
  claimTop.set(source, claimed - 1);
  if (pinIndex === null || outcomeIndex === null) return null;
  const pin = pins[pinIndex];
  const outcome = outcomes[outcomeIndex];
  const result = typeof outcome.result === 'string' ? outcome.result : index.verdict(outcomeIndex);
  const sha = typeof pin.commit === 'string' ? pin.commit : index.oddSha(pinIndex);
  return { result, sha, pin, outcome };
}

module.exports = { runRows, bucketMergeEvents, resolveQueuedResult };
