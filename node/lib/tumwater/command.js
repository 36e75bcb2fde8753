'use strict';
// `tumwater history`: its output streams, its timers and its watch on the parent process.

const { native } = require('../native.js');

/** @typedef {typeof import('../../types/tumwater')} Api */
/** @typedef {import('../../types/tumwater').Seams} Seams */

const POLL_MS = 250;
const PARENT_CHECK_MS = 2000;
const INIT_PID = 1;

/** @template T @param {[string | null, T | null]} outcome @returns {T} */
function orExit([refusal, value]) {
  if (refusal !== null) {
    process.stderr.write(refusal);
    process.exit(1);
  }
  return /** @type {T} */ (value);
}

/** @type {Api['parseHistoryResultList']} */
const parseHistoryResultList = (raw) => JSON.parse(orExit(native.tumwaterParseClasses(raw)));

/** @type {Api['parseHistoryModelList']} */
const parseHistoryModelList = (raw) => JSON.parse(orExit(native.tumwaterParseModels(raw)));

/** The pid that a supervisor has named, if it has. */
function supervisorPid() {
  const named = process.env.TUMWATER_SUPERVISOR_PID ?? '';
  return /^\d+$/.test(named) && Number(named) > INIT_PID ? Number(named) : undefined;
}

/**
 * Does some work every `workMs`, until the parent is gone.
 * @param {Seams} seams
 * @param {number} workMs
 * @param {() => void} work
 */
async function repeatWhileParentLives(seams, workMs, work) {
  const ppid = seams.ppid ?? (() => process.ppid);
  const parent = supervisorPid() ?? ppid();
  if (parent === INIT_PID) return;
  /** @type {NodeJS.Timeout[]} */
  const timers = [];
  try {
    await new Promise((resolve, reject) => {
      /** @param {number} ms @param {() => void} tick */
      const every = (ms, tick) => timers.push(setInterval(() => {
        try {
          tick();
        } catch (error) {
          reject(error);
        }
      }, ms));
      every(workMs, work);
      every(seams.intervalMs ?? PARENT_CHECK_MS, () => {
        if (ppid() !== parent) resolve(undefined);
      });
    });
  } finally {
    timers.forEach(clearInterval);
  }
}

/** @param {[string | null, import('../../types/native').TumwaterCommand | null]} parsed @param {Seams} seams */
async function runCommand(parsed, seams) {
  const command = orExit(parsed);
  const mode = command.mode();
  const print = () => {
    const isTerminal = mode === 'live-summary' && Boolean(seams.tty ?? process.stdout.isTTY);
    command.print(Date.now(), process.env.TZ, isTerminal, (text) => {
      if (text !== '') process.stdout.write(text);
    });
  };
  const paint = () => {
    try {
      print();
    } catch {
      // A live view outlasts a frame that fails.
    }
  };
  if (mode === 'live-summary') {
    paint();
    await repeatWhileParentLives(seams, seams.intervalMs ?? PARENT_CHECK_MS, paint);
  } else {
    print();
    if (mode === 'follow') await repeatWhileParentLives(seams, POLL_MS, print);
  }
}

module.exports = { parseHistoryResultList, parseHistoryModelList, runCommand };
