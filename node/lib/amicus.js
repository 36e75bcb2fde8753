'use strict';
// A drop-in for amicus's event stream, live doc, wait and spend modules.

const { RuncoreError } = require('./errors.js');
const { native, parseArrays } = require('./native.js');
const { quietly } = require('./quietly.js');
const { refuseUnknown } = require('./unknown-options.js');

/** @typedef {typeof import('../types/amicus')} Api */
/** @typedef {import('../types/amicus').Follow} Follow */

const { AMICUS_WAIT_DEFAULT_MS, AMICUS_WAIT_MAX_MS, AMICUS_WAIT_POLL_INTERVAL_MS } = process.env;
const environmentAtLoad = JSON.stringify({ AMICUS_WAIT_DEFAULT_MS, AMICUS_WAIT_MAX_MS, AMICUS_WAIT_POLL_INTERVAL_MS });

/** @type {import('../types/native').AmicusTables} */
const tables = JSON.parse(native.amicusTables(environmentAtLoad));
const { EVENTS_FILE, EVENTS_SCHEMA_VERSION, SPEND_LEDGER_FILE, SPEND_LEDGER_SCHEMA_VERSION } = tables.constants;
const { GROUP_DIMS, ROWS_CAP } = tables.constants;
const { DEFAULT_WAIT_MS, MAX_WAIT_MS, WAIT_POLL_INTERVAL_MS } = tables.waitLimits;
const TERMINAL = new Set(tables.terminal);
const files = new native.AmicusFiles();
const marks = new native.AmicusMarks();

const HOOK_NAMES = ['lookupPricing', 'versionWarning', 'getConfigDir', 'logDebug'];
/** @type {import('../types/amicus').Hooks} */
const hooks = {};

/** @type {Api['configure']} */
function configure(given = {}) {
  const unknown = Object.keys(given ?? {}).find((name) => !HOOK_NAMES.includes(name));
  if (unknown !== undefined) {
    const message = `configure: ${JSON.stringify(unknown)} is not one of ${HOOK_NAMES.join(', ')}`;
    throw new RuncoreError('invalid-argument', message);
  }
  Object.assign(hooks, given);
}

/** A caller's values as JSON for Rust. A number that JSON lacks goes as its text, and a cycle as an empty object.
 * @param {Record<string, unknown>} values */
function named(values) {
  /** @param {string} _key @param {unknown} value */
  const replacer = (_key, value) => {
    const isLost = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
    return isLost ? String(value) : value;
  };
  const members = [];
  for (const [key, value] of Object.entries(values)) {
    if (value === undefined) continue;
    let json;
    try {
      json = JSON.stringify(value, replacer);
    } catch {
      // It is an object, then, and that is all that matters about it.
    }
    members.push(`"${key}":${json ?? '{}'}`);
  }
  return `{${members.join(',')}}`;
}

/** @param {string} what @param {any} error @param {Record<string, unknown>} [fields] */
function logSwallowed(what, error, fields) {
  const message = `${what} append failed (best-effort, run unaffected)`;
  quietly(() => hooks.logDebug?.(message, { ...fields, error: error?.message }));
}

/** @type {Api['appendEvent']} */
function appendEvent(dir, payload) {
  try {
    files.appendEvent(dir, JSON.stringify({ ...payload }), Date.now());
  } catch (error) {
    logSwallowed('events', error);
  }
}

/** @param {string} dir @param {Record<string, unknown>} event @param {Follow} follow */
function emit(dir, event, follow) {
  appendEvent(dir, event);
  if (follow) quietly(() => follow.onEvent(event));
}

/** @type {Api['emitWaveStarted']} */
function emitWaveStarted(dir, id, models, legIds, follow) {
  emit(dir, { event: 'wave-started', id, models, legIds }, follow);
}

/** @type {Api['emitLegStarted']} */
function emitLegStarted(dir, id, legId, model, modelInput, follow) {
  emit(dir, { event: 'leg-started', id, legId, model, modelInput }, follow);
}

/** @type {Api['emitLegTerminal']} */
function emitLegTerminal(dir, id, legId, leg, follow) {
  const { model, status, durationMs, usage } = leg ?? {};
  emit(dir, { event: 'leg-terminal', id, legId, model, status, durationMs, usage }, follow);
}

/** @type {Api['emitWaveTerminal']} */
function emitWaveTerminal(dir, id, wave, follow) {
  const { status, counts, usage, exitCode } = wave ?? {};
  emit(dir, { event: 'wave-terminal', id, status, counts, usage, exitCode }, follow);
}

/** @type {Api['emitRunStarted']} */
function emitRunStarted(dir, id, run, follow) {
  emit(dir, { event: 'run-started', id, bench: run?.bench, chair: run?.chair }, follow);
}

/** @type {Api['emitStageStarted']} */
function emitStageStarted(dir, id, stage, waveId, follow) {
  emit(dir, { event: 'stage-started', id, stage, waveId }, follow);
}

/** @type {Api['emitStageTerminal']} */
function emitStageTerminal(dir, id, stage, status, waveId, follow) {
  emit(dir, { event: 'stage-terminal', id, stage, status, waveId }, follow);
}

/** @type {Api['emitRunTerminal']} */
function emitRunTerminal(dir, id, status, exitCode, follow) {
  emit(dir, { event: 'run-terminal', id, status, exitCode }, follow);
}

/** @type {Api['createEventTail']} */
function createEventTail(file) {
  const tail = files.tail(typeof file === 'string' ? file : '');
  return { poll: () => parseArrays(tail.poll() ?? []) };
}

/** @param {Record<string, unknown>} fields */
function plainLine({ event, id, legId, model, status, exitCode, stage, models, bench, fromModel, toModel, reason }) {
  const shown = { event, id, legId, model, status, exitCode, stage, models, bench, fromModel, toModel, reason };
  return native.amicusPlainLine(named(shown));
}

/** @type {Api['renderPlainLines']} */
function renderPlainLines(events, doc) {
  const lines = (events || []).map(plainLine);
  if (!doc) return lines;
  const { status, legsComplete, legsTotal, usage } = doc;
  return [...lines, native.amicusDocLine(named({ status, legsComplete, legsTotal, cost: usage?.cost }))];
}

/** @type {Api['createFollowPrinter']} */
function createFollowPrinter({ json, stream } = {}) {
  return {
    onEvent(event) {
      (stream || process.stderr).write(`${json ? JSON.stringify(event) : plainLine(event)}\n`);
    },
  };
}

/** @type {Api['markLive']} */
function markLive(doc) {
  return doc && !TERMINAL.has(/** @type {any} */ (doc).status) ? Object.assign(doc, { view: 'live' }) : doc;
}

/** @type {Api['emptyTokens']} */
const emptyTokens = () => ({ input: 0, output: 0, reasoning: 0, cacheRead: 0, cacheWrite: 0 });

/** @param {unknown} value @returns {value is number} */
const isFiniteNumber = (value) => Number.isFinite(value);

/** @param {unknown} value */
const finiteOrZero = (value) => (isFiniteNumber(value) ? value : 0);

/** @type {Api['addTokens']} */
function addTokens(into, tokens) {
  if (!tokens) return;
  for (const key of Object.keys(into)) into[key] += finiteOrZero(tokens[key]);
}

/** @type {Api['enrichLegUsage']} */
function enrichLegUsage(leg, progress) {
  if (!progress?.tokens) return leg;
  const { tokens, costReported, subtree } = progress;
  const facts = {
    model: leg.model,
    input: tokens.input,
    output: tokens.output,
    costReported,
    subtree: { sessions: subtree?.sessions, costReported: subtree?.costReported },
  };
  let costs = native.amicusLegCosts(named(facts));
  if (costs === null) {
    const price = hooks.lookupPricing?.(/** @type {string} */ (leg.model));
    costs = native.amicusLegCosts(named({ ...facts, price: { prompt: price?.prompt, completion: price?.completion } }));
  }
  const { cost, subtreeCost } = JSON.parse(String(costs));
  /** @type {import('../types/amicus').Usage} */
  const usage = { tokens, cost };
  if (subtreeCost) {
    usage.subtree = { sessions: subtree?.sessions, tokens: subtree?.tokens || emptyTokens(), cost: subtreeCost };
  }
  if (progress.subtreeUnknown) usage.subtreeUnknown = true;
  return { ...leg, usage };
}

/** This is summed here, because a wave's legs take longer to hand to Rust than to add up.
 * @type {Api['rollupWaveUsage']} */
function rollupWaveUsage(legs) {
  const tokens = emptyTokens();
  /** @type {import('../types/amicus').WaveCost} */
  const cost = {
    amount: null, currency: 'USD', source: 'mixed', reportedLegs: 0, estimatedLegs: 0, unpricedLegs: 0,
    subtreeUnknownLegs: 0, subtreeCost: 0, subtreeSessions: 0,
  };
  for (const leg of legs || []) {
    const usage = leg?.usage;
    if (usage?.subtreeUnknown) cost.subtreeUnknownLegs++;
    const subtreeAmount = usage?.subtree?.cost?.amount;
    if (isFiniteNumber(subtreeAmount)) {
      cost.amount = (cost.amount ?? 0) + subtreeAmount;
      cost.subtreeCost += subtreeAmount;
      cost.subtreeSessions += finiteOrZero(usage?.subtree?.sessions);
    }
    if (usage?.cost && usage.tokens) {
      tokens.input += finiteOrZero(usage.tokens.input);
      tokens.output += finiteOrZero(usage.tokens.output);
      tokens.reasoning += finiteOrZero(usage.tokens.reasoning);
      tokens.cacheRead += finiteOrZero(usage.tokens.cacheRead);
      tokens.cacheWrite += finiteOrZero(usage.tokens.cacheWrite);
    }
    if (isFiniteNumber(usage?.cost?.amount)) cost.amount = (cost.amount ?? 0) + usage.cost.amount;
    if (usage?.cost?.source === 'reported') cost.reportedLegs++;
    else if (usage?.cost?.source === 'estimated') cost.estimatedLegs++;
    else cost.unpricedLegs++;
  }
  const count = cost.reportedLegs + cost.estimatedLegs + cost.unpricedLegs;
  if (cost.unpricedLegs === count) cost.source = 'unknown';
  else if (cost.reportedLegs === count) cost.source = 'reported';
  else if (cost.estimatedLegs === count) cost.source = 'estimated';
  return { tokens, cost };
}

/** @type {Api['validateOnComplete']} */
const validateOnComplete = (value) => JSON.parse(native.amicusValidateOnComplete(named({ value })));
/** @type {Api['buildNotifyPayload']} */
const buildNotifyPayload = (data) => ({ level: 'info', logger: 'amicus', data });
/** @type {Api['requestMcpNotify']} */
const requestMcpNotify = (id) => marks.request(named({ id }));
/** @type {Api['consumeMcpNotify']} */
const consumeMcpNotify = (id) => marks.consume(named({ id }));

/** For each run in this process, the waits that sleep until it settles. @type {Map<unknown, Set<() => void>>} */
const sleepers = new Map();

/** @type {Api['registerInProcessRun']} */
function registerInProcessRun(id) {
  sleepers.set(id, sleepers.get(id) ?? new Set());
}

/** @type {Api['settleInProcessRun']} */
function settleInProcessRun(id) {
  sleepers.get(id)?.forEach((wake) => wake());
  sleepers.delete(id);
}

/** @type {Api['hasInProcessRun']} */
const hasInProcessRun = (id) => sleepers.has(id);

/** @param {unknown} id @param {() => unknown} sleep */
async function sleepUnlessSettled(id, sleep) {
  const waiting = sleepers.get(id);
  let wake = () => {};
  try {
    await new Promise((resolve, reject) => {
      wake = () => resolve(undefined);
      waiting?.add(wake);
      Promise.resolve(sleep()).then(resolve, reject);
    });
  } finally {
    waiting?.delete(wake);
  }
}

/** A sleep that does not keep the process alive. @param {number} ms */
const idle = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref());
/** @param {string} text @returns {{ type: 'text', text: string }} */
const asContent = (text) => ({ type: 'text', text });
/** @param {string} text */
const waitError = (text) => ({ isError: true, content: [asContent(text)] });

/** @param {string} doc */
function waitResult(doc) {
  const warning = hooks.versionWarning?.();
  return { content: (warning ? [doc, warning] : [doc]).map(asContent) };
}

/** @type {Api['clampTimeout']} */
const clampTimeout = (ms) => native.amicusClampTimeout(Number(ms), environmentAtLoad);

/** @type {Api['isTerminalSnapshot']} */
function isTerminalSnapshot(snapshot) {
  const { status, type, legsTotal, legsComplete } = snapshot ?? {};
  return native.amicusIsTerminalSnapshot(JSON.stringify({ status, type, legsTotal, legsComplete }));
}

/** @type {Api['parseStatusPayload']} */
function parseStatusPayload(result) {
  try {
    return JSON.parse(String(result?.content[0].text));
  } catch {
    return null;
  }
}

/** @type {Api['buildWaitResult']} */
function buildWaitResult(snapshot, timedOut, waitedMs) {
  return waitResult(native.amicusWaitDoc(JSON.stringify({ ...snapshot }), Boolean(timedOut), Number(waitedMs)));
}

/** @type {Api['runWait']} */
async function runWait(input, project, { statusFn, sleep = idle, now = Date.now, pollIntervalMs, notify }) {
  const id = input.taskId || input.waveId;
  if (!id) return waitError(tables.noWaitId);
  const timeoutMs = Number(input.timeoutMs);
  const wait = native.amicusStartWait(named({ id, timeoutMs, pollIntervalMs, now: now() }), environmentAtLoad);
  for (;;) {
    let threw = false;
    let text;
    try {
      const result = await statusFn({ taskId: id, project: input.project }, project);
      if (result?.isError) return result;
      text = String(result?.content?.[0]?.text);
    } catch (error) {
      threw = true;
      text = String(/** @type {any} */ (error)?.message);
    }
    const step = JSON.parse(marks.observe(wait, threw, text, now()));
    if ('failure' in step) return waitError(step.failure);
    if (step.notify) {
      const event = JSON.parse(step.notify);
      quietly(() => notify?.(buildNotifyPayload({ ...event, exitCode: event.exitCode })));
    }
    if ('doc' in step) return waitResult(step.doc);
    await sleepUnlessSettled(id, () => sleep(step.sleep));
  }
}

/** @param {string | undefined} dir */
function ledgerFolder(dir) {
  const { env } = process;
  return dir || hooks.getConfigDir?.() || native.amicusLedgerFolder(env.AMICUS_CONFIG_DIR, env.HOME, env.USERPROFILE);
}

/** @type {Api['appendSpend']} */
function appendSpend(run, options) {
  if (!run?.usage) return;
  try {
    /** @type {Record<string, unknown>} */
    const fields = {};
    for (const key of tables.runKeys) fields[key] = run[key];
    fields.tokens = run.usage.tokens;
    fields.cost = run.usage.cost;
    fields.subtreeUnknown = Boolean(run.usage.subtreeUnknown);
    files.appendSpend(ledgerFolder(options?.dir), JSON.stringify(fields), Date.now());
  } catch (error) {
    logSwallowed('spend-ledger', error, { taskId: run.taskId });
  }
}

/** @type {Api['readSpendRows']} */
const readSpendRows = (dir) => parseArrays(files.spendRows(ledgerFolder(dir)));

/** Fields of a row that amicus takes for no filter, and passes over in a query. */
const NO_FILTERS = { project: undefined, tag: undefined, finish: undefined, variant: undefined };

/** @param {import('../types/amicus').SpendInput} input @param {import('../types/amicus').SpendContext} context
 * @returns {Parameters<import('../types/native').AmicusFiles['spend']>} */
function spendArguments(input, { dir, cwd, now = Date.now, ...unknownContext }) {
  const { groupBy, since, rows, wave, council, model, op, failed, filterProject, ...unknown } = input;
  refuseUnknown('a spend query', { ...unknown, ...NO_FILTERS, ...unknownContext });
  const given = { groupBy, since, rows, wave, council, model, op, failed, filterProject };
  const folderOfDot = filterProject && (cwd || process.cwd());
  return [named({ ...given, cwd: folderOfDot }), ledgerFolder(dir), Number(now()), process.env.TZ];
}

/** @param {[string, boolean]} result */
const toolResult = ([text, isError]) => ({ content: [asContent(text)], ...(isError && { isError }) });

/** @type {Api['buildSpendResult']} */
const buildSpendResult = (input = {}, context = {}) => toolResult(files.spend(...spendArguments(input, context)));

/** @type {Api['amicus_spend']} */
async function amicus_spend(input, project, { dir, now } = {}) {
  return toolResult(await files.spendLater(...spendArguments(input || {}, { cwd: project, dir, now })));
}

/** A caller's rows as the lines of a ledger, with the fields that a query reads.
 * @param {readonly import('../types/amicus').SpendRow[]} rows */
function asLedger(rows) {
  const lines = Array.from(rows, (row) => {
    const { ts, model, waveId, councilRunId, councilName, project, op, status, tag, tokens, cost } = row ?? {};
    const labels = { ts, model, waveId, councilRunId, councilName, project, op, status, tag };
    return JSON.stringify(Object.assign(labels, { tokens, cost, subtreeUnknown: Boolean(row?.subtreeUnknown) }));
  });
  return lines.join('\n');
}

/** @type {Api['filterRows']} */
function filterRows(rows, { wave, council, project, model, op, failed, since, now, ...unknown } = {}) {
  refuseUnknown('filterRows', { ...unknown, ...NO_FILTERS });
  const filters = named({ wave, council, project, model, op, failed, since, now });
  return native.amicusFilterRows(asLedger(rows), filters, process.env.TZ).map((index) => rows[index]);
}

/** @type {Api['groupRows']} */
const groupRows = (rows, dimension) => JSON.parse(native.amicusGroupRows(asLedger(rows), named({ dimension })));
/** @type {Api['computeWasted']} */
const computeWasted = (rows) => JSON.parse(native.amicusComputeWasted(asLedger(rows)));

/** @type {Api['SPEND_TOOL']} */
const SPEND_TOOL = {
  name: 'amicus_spend',
  description: 'Adds up what past runs cost, from the spend ledger that all projects share. It only reads. '
    + 'The answer is a JSON document with the total, the totals by model and by one other dimension, '
    + 'and what was spent on runs that did not complete.',
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
  inputSchema: {
    type: 'object',
    properties: {
      since: { type: 'string', description: "How many days to look back, such as '7d'." },
      wave: { type: 'string', description: 'Count one wave, by its id.' },
      council: { type: 'string', description: 'Count one council, by the id of its run or the name of its preset.' },
      filterProject: {
        type: 'string',
        description: "Count one project, by its absolute path as recorded. '.' is the current project.",
      },
      model: { type: 'string', description: 'Count the models whose id begins with this.' },
      op: { type: 'string', enum: ['start', 'continue', 'resume', 'leg'], description: 'Count one kind of operation.' },
      failed: { type: 'boolean', description: 'Count just the runs that did not complete.' },
      groupBy: { type: 'string', enum: [...GROUP_DIMS], description: "What to group by. The default is 'model'." },
      rows: { type: 'boolean', description: `Also list the ledger rows that were counted, up to ${ROWS_CAP}.` },
    },
  },
};

module.exports = {
  EVENTS_FILE, EVENTS_SCHEMA_VERSION, TERMINAL, GROUP_DIMS, ROWS_CAP, SPEND_TOOL, configure,
  SPEND_LEDGER_FILE, SPEND_LEDGER_SCHEMA_VERSION, DEFAULT_WAIT_MS, MAX_WAIT_MS, WAIT_POLL_INTERVAL_MS,
  appendEvent, emitWaveStarted, emitLegStarted, emitLegTerminal, emitWaveTerminal,
  emitRunStarted, emitStageStarted, emitStageTerminal, emitRunTerminal,
  createEventTail, createFollowPrinter, renderPlainLines, enrichLegUsage, markLive, rollupWaveUsage,
  validateOnComplete, buildNotifyPayload, requestMcpNotify, consumeMcpNotify,
  runWait, registerInProcessRun, settleInProcessRun, hasInProcessRun,
  clampTimeout, isTerminalSnapshot, parseStatusPayload, buildWaitResult,
  appendSpend, readSpendRows, buildSpendResult, amicus_spend,
  filterRows, groupRows, computeWasted, emptyTokens, addTokens,
};
