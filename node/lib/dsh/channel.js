'use strict';
// `createSubagentChannel`: conversations with the host's subagents. It touches no record, so none of it is in Rust.

const { quietly } = require('../quietly.js');
const { refuseUnknown } = require('../unknown-options.js');
const { compact, describe } = require('./common.js');

/** @import { Activation, Answer, ChannelHooks, ChannelKind, SubagentChannel, Turn } from '../../types/dsh' */

/**
 * What ended the wait for a subagent. `report` is the host's result or end event.
 * @typedef {{ how: 'stopped', report: any } | { how: 'threw', error: unknown }
 *   | { how: 'deadline' | 'interrupted' }} End
 */

/** An open conversation. It has `interrupt` while a turn is waiting.
 * @typedef {{ activation: Activation, parent: unknown, interrupt?: () => void }} Conversation */

const DEFAULT_TIMEOUT_MS = 120_000;
const TIMEOUT_MESSAGE = 'subagent turn timeout';
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const REMEMBERED_DISPOSALS = 1024;

/** @returns {Answer} */
const aborted = () => ({ kind: 'aborted' });

/** The host cannot do it. @param {string} reason @returns {Answer} */
const unavailable = (reason) => ({ kind: 'unavailable', code: 'E-323', reason });

/** The request is at fault. @param {string} reason @returns {Answer} */
const refused = (reason) => ({ kind: 'unavailable', code: 'E-324', reason });

/** @param {Turn} turn @returns {Answer} */
const replied = (turn) => ({ kind: 'ok', childId: turn.childId, turn: compact({ ...turn }) });

/** `setTimeout` for a delay of any length. Gives the function that cancels it.
 * @param {() => void} callback @param {number} ms */
function setDeadline(callback, ms) {
  /** @type {NodeJS.Timeout} */
  let timer;
  /** @param {number} left */
  function countDown(left) {
    if (left > LONGEST_TIMER_MS) timer = setTimeout(countDown, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS);
    else timer = setTimeout(callback, left);
  }
  countDown(ms);
  return () => clearTimeout(timer);
}

/**
 * Gives `work` a fresh signal, and tells how it ended: by its deadline at the latest, whatever the host does.
 * @param {(signal: AbortSignal) => Promise<any>} work
 * @param {{ signal?: AbortSignal, timeoutMs?: number }} limits
 * @param {(interrupt: () => void) => void} [onStart] is handed a way to end the wait at once. If it is given, the
 *   caller's abort does that too.
 * @returns {Promise<End>}
 */
function supervise(work, { signal, timeoutMs = DEFAULT_TIMEOUT_MS }, onStart) {
  return new Promise((resolve) => {
    const forHost = new AbortController();
    /** @param {End} end */
    function finish(end) {
      cancelDeadline();
      signal?.removeEventListener('abort', onAbort);
      resolve(end);
    }
    function onAbort() {
      if (onStart) finish({ how: 'interrupted' });
      forHost.abort(signal?.reason);
    }
    function onDeadline() {
      finish({ how: 'deadline' });
      forHost.abort(new Error(TIMEOUT_MESSAGE));
    }
    signal?.addEventListener('abort', onAbort);
    const cancelDeadline = setDeadline(onDeadline, timeoutMs);
    onStart?.(() => finish({ how: 'interrupted' }));
    work(forHost.signal).then(
      (report) => finish({ how: 'stopped', report }),
      (error) => finish({ how: 'threw', error }),
    );
  });
}

/** @param {unknown} content */
function plainText(content) {
  if (typeof content === 'string') return content;
  if (!Array.isArray(content)) return '';
  const texts = content.filter((block) => block?.type === 'text' && typeof block.text === 'string');
  return texts.map((block) => block.text).join('');
}

/** The answer of `open`. @param {End} end @param {string} childId @param {AbortSignal} [signal] */
function firstAnswer(end, childId, signal) {
  if (end.how === 'threw' && !signal?.aborted) return unavailable(describe(end.error));
  if (end.how !== 'stopped') return aborted();
  const { stopReason, output, structured, diagnostic } = end.report ?? {};
  if (stopReason === 'aborted') return aborted();
  if (stopReason !== 'completed') return unavailable(`round 1 did not complete: ${stopReason}`);
  return replied({ childId, stopReason, text: plainText(output), structured, diagnostic });
}

/** The answer of `continueTurn`. @param {End} end @param {string} childId */
function laterAnswer(end, childId) {
  if (end.how === 'threw') return unavailable(describe(end.error));
  if (end.how === 'deadline') return unavailable(TIMEOUT_MESSAGE);
  if (end.how !== 'stopped' || end.report.stopReason === 'aborted') return aborted();
  const { stopReason, lastAssistantMessage, diagnostic } = end.report;
  return replied({ childId, stopReason: stopReason ?? 'completed', text: plainText(lastAssistantMessage), diagnostic });
}

/** @param {any} ctx @param {ChannelHooks} hooks @returns {SubagentChannel} */
function createSubagentChannel(ctx, hooks) {
  /** @type {Map<string, Conversation>} */
  const conversations = new Map();
  /** Oldest first. @type {Set<string>} */
  const disposed = new Set();
  /** @type {ChannelKind} */
  let latestKind = 'reviewer';

  return {
    get state() {
      return hooks.probeChannelState(ctx, latestKind);
    },

    async open({ kind, label, promptText, allow, parent, timeoutMs, signal, cwd, maxDepth, agentOptions, ...unknown }) {
      refuseUnknown('open', unknown);
      latestKind = kind;
      const state = hooks.probeChannelState(ctx, kind);
      if (state?.kind === 'unavailable') return /** @type {Answer} */ (state);
      if (allow.length === 0) return refused('allow set is empty');
      const subagents = ctx.get('subagents');
      const agentPresets = ctx.get('agentPresets');
      if (!subagents || !agentPresets) return unavailable('subagents/agentPresets service unavailable');
      const parentPresetId = agentPresets.composedPreset(parent.ctx);
      if (parentPresetId === undefined) return unavailable('parent preset could not be resolved');
      const preset = await hooks.ensureRestrictedPreset(ctx, { kind, parentPresetId, allow });
      if (preset.kind === 'failed') return refused(String(preset.reason));
      if (signal?.aborted) return aborted();

      const prompt = [{ type: 'text', text: promptText }];
      const request = compact({ parent, prompt, agentPreset: preset.presetId, cwd, maxDepth, agentOptions });
      /** @type {{ activation?: Activation, hasFailed?: boolean }} */
      const start = {};
      const end = await supervise(async (forHost) => {
        const launch = { provider: 'spawn', label, delivery: 'caller', request, signal: forHost };
        const activation = await subagents.startActivation(launch);
        start.activation = activation;
        // `open` has already given up on this start, so nobody else will dispose of it.
        if (start.hasFailed) quietly(() => activation.dispose());
        return activation.result;
      }, { signal, timeoutMs });

      const { activation } = start;
      const answer = firstAnswer(end, /** @type {string} */ (activation?.childId), signal);
      if (activation && answer.kind === 'ok') {
        disposed.delete(answer.childId);
        conversations.set(answer.childId, { activation, parent });
      } else {
        start.hasFailed = true;
        quietly(() => activation?.dispose());
      }
      return answer;
    },

    async continueTurn(childId, promptText, { signal, timeoutMs, ...unknown } = {}) {
      refuseUnknown('continueTurn', unknown);
      if (disposed.has(childId)) return refused('conversation is disposed');
      const conversation = conversations.get(childId);
      if (!conversation) return unavailable(`no open conversation for ${childId}`);
      const subagents = ctx.get('subagents');
      if (typeof subagents?.sendMessage !== 'function') return unavailable('subagents.sendMessage unavailable');
      if (signal?.aborted) return aborted();
      if (conversation.interrupt) return refused('a turn is already in progress');

      /** @type {(() => void) | undefined} */
      let unsubscribe;
      const end = await supervise(async (forHost) => {
        /** @type {(event: unknown) => void} */
        let hear;
        const heard = new Promise((resolve) => { hear = resolve; });
        unsubscribe = ctx.on?.('subagent/end', (/** @type {any} */ event) => {
          if (event?.id === childId) hear(event);
        });
        const content = [{ type: 'text', text: promptText }];
        await subagents.sendMessage(conversation.parent, childId, content, { signal: forHost });
        return heard;
      }, { signal, timeoutMs }, (interrupt) => { conversation.interrupt = interrupt; });
      conversation.interrupt = undefined;
      quietly(() => unsubscribe?.());
      return signal?.aborted || !conversations.has(childId) ? aborted() : laterAnswer(end, childId);
    },

    async dispose(childId) {
      const conversation = conversations.get(childId);
      conversations.delete(childId);
      disposed.delete(childId);
      disposed.add(childId);
      if (disposed.size > REMEMBERED_DISPOSALS) {
        const [oldest] = disposed;
        disposed.delete(oldest);
      }
      conversation?.interrupt?.();
      try {
        await conversation?.activation.dispose();
      } catch (error) {
        quietly(() => ctx.logger.warn(`subagent conversation: dispose failed: ${describe(error)}`));
      }
    },
  };
}

module.exports = { createSubagentChannel };
