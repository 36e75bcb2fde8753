'use strict';
// A program that makes a new handle for each request, and never runs the collector itself, stays flat.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { child, lines, scratch } = require('../support');

const MIB = 1 << 20;

/** A Recorder's folder in which each file is several MiB. */
function largeFolder(t) {
  const home = scratch(t);
  const ids = Array.from({ length: 4000 }, (_, n) => `${'r'.repeat(400)}${n}`);
  const write = (name, text) => fs.writeFileSync(path.join(home, name), text);
  write('events.jsonl', lines(ids.map((runId, ts) => ({ ts, source: 'qa', type: 'run_end', runId, summary: runId }))));
  write('spend-ledger.jsonl', lines(ids.map((id, ts) => ({ ts, runId: id, key: id, model: id, cost: 1 }))));
  const runs = ids.map((id, startedAt) => ({ id, kind: 'qa', state: 'failed', startedAt, failure: id }));
  write('runs.json', JSON.stringify({ schemaVersion: 2, runs }));
  return home;
}

/** Serves requests, and gives the growth of the process and its open descriptors at their highest. */
async function serve(request, home, count) {
  const fs = require('node:fs');
  const serveOne = new Function('require', `return ${request}`)(require);
  const files = { home, log: `${home}/events.jsonl`, ledger: `${home}/spend-ledger.jsonl` };
  files.bytes = fs.readFileSync(files.log);
  await serveOne(require('runcore'), files);
  const start = process.memoryUsage.rss();
  const peak = { growth: 0, descriptors: 0 };
  for (let i = 0; i < count; i++) {
    await serveOne(require('runcore'), files);
    await new Promise(setImmediate);
    peak.growth = Math.max(peak.growth, process.memoryUsage.rss() - start);
    if (process.platform === 'linux') peak.descriptors = Math.max(peak.descriptors, fs.readdirSync('/dev/fd').length);
  }
  return peak;
}

const REQUESTS = {
  'History': ({ History }, { log }) => new History(log).summary(),
  'History.fromBytes': ({ History }, { bytes }) => History.fromBytes(bytes).rows({ last: 1 }),
  'Ledger': ({ Ledger }, { ledger }) => new Ledger(ledger).rollup({ by: 'day' }),
  'Ledger.fromBytes': ({ Ledger }, { bytes }) => Ledger.fromBytes(bytes),
  'EventLog': ({ EventLog }, { log }) => new EventLog(log).read({ types: ['none'] }),
  'Registry': ({ Registry }, { home }) => new Registry(home).find('nobody'),
  'Recorder': async ({ Recorder }, { home }) => {
    const recorder = await Recorder.open(home, { maxRecords: 5000 });
    await recorder.ledger.rollup({ by: 'day' });
    await recorder.close();
  },
  'runcore/dsh registry': (_, { home }) => {
    const dsh = require('runcore/dsh');
    return dsh.newRunRegistry({ io: dsh.nodeEvolutionIo(), home }).load();
  },
};

for (const [name, request] of Object.entries(REQUESTS)) {
  test(`a new ${name} for each request keeps memory flat`, async (t) => {
    const { growth, descriptors } = await child(t, serve, String(request), largeFolder(t), 150).answer();
    t.diagnostic(`grew by ${Math.round(growth / MIB)} MiB`);
    assert.ok(growth < 256 * MIB, `grew by ${growth / MIB} MiB`);
    assert.ok(descriptors < 100, `${descriptors} descriptors`);
  });
}
