'use strict';
// Odd things in the index's place, through the general Registry and through runcore/dsh.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const dsh = require('runcore/dsh');
const { Registry } = require('runcore');
const { newDshRegistry, newHome } = require('../support/registry.js');

const INDEX = JSON.stringify({ schemaVersion: 2, runs: [{ id: 'é', kind: 'merge', state: 'succeeded', startedAt: 1 }] }, null, 2);
const unix = { skip: process.platform === 'win32' };

/** A registry of `runcore/dsh` that collects its warnings. */
function newDropIn(home) {
  const warnings = [];
  return { ...newDshRegistry(home, { warn: (warning) => warnings.push(warning) }), warnings };
}

async function assertRegistryRefuses({ home, file, names }, expected) {
  const registry = new Registry(home);
  for (const call of [() => registry.list(), () => registry.wait('x'), () => registry.begin('merge')]) {
    await assert.rejects(call, { path: file, ...expected });
  }
  assert.deepEqual(names(), ['runs.json']);
}

async function assertBothRefuse(place, expected) {
  await assertRegistryRefuses(place, expected);
  const dropIn = newDropIn(place.home);
  const { ok, note } = await dropIn.load();
  await dropIn.begin('merge');
  assert.deepEqual([ok, dropIn.warnings.length, place.names()], [false, 1, ['runs.json']]);
  for (const words of [note, dropIn.warnings[0]]) assert.match(words, expected.message);
}

test('a byte order mark and CRLF read as a clean file', async (t) => {
  for (const open of [(home) => new Registry(home), newDropIn]) {
    const { home, file, rows } = newHome(t);
    fs.writeFileSync(file, `\ufeff${INDEX.replaceAll('\n', '\r\n')}\r\n`);
    assert.equal((await new Registry(home).find('é')).state, 'succeeded');
    const { id } = await open(home).begin('merge');
    assert.deepEqual(rows().map((row) => row.id), [id, 'é']);
    assert.doesNotMatch(fs.readFileSync(file, 'utf8'), /\r/);
  }
});

test('UTF-16 is named: the Registry leaves it alone, and dsh keeps its bytes', async (t) => {
  const littleEndian = [`\ufeff${INDEX}`, INDEX].map((text) => Buffer.from(text, 'utf16le'));
  for (const bytes of [...littleEndian, ...littleEndian.map((each) => Buffer.from(each).swap16())]) {
    const place = newHome(t);
    fs.writeFileSync(place.file, bytes);
    await assertRegistryRefuses(place, { code: 'encoding', message: /UTF-16/ });
    assert.deepEqual(fs.readFileSync(place.file), bytes);

    const dropIn = newDropIn(place.home);
    assert.equal((await dropIn.load()).ok, false);
    await dropIn.begin('merge');
    assert.match(dropIn.warnings.join(), /UTF-16/);
    assert.deepEqual(fs.readFileSync(`${place.file}.corrupt`), bytes);
  }
});

test('each damaged index is reported and gets a copy of its own, which stays', async (t) => {
  const { home, file, rows } = newHome(t);
  const warned = t.mock.method(process, 'emitWarning', () => {});
  const registry = new Registry(home), damage = [Buffer.alloc(2000), Buffer.from('{"runs":[\xff', 'latin1')];
  for (const bytes of damage) {
    fs.writeFileSync(file, bytes);
    await assert.rejects(registry.list(), { code: 'corrupt', path: file });
    await (await registry.begin('merge')).settle({ state: 'succeeded' });
    fs.utimesSync(`${file}.corrupt`, 1, 1);
  }
  const copies = [`${file}.corrupt`, `${file}.corrupt.1`];
  assert.deepEqual(copies.map((copy) => fs.readFileSync(copy)), damage);
  const reports = warned.mock.calls.map(({ arguments: [message, { code }] }) => [code, message.split(' are in ')[1]]);
  assert.deepEqual(reports.filter(([, copy]) => copy), copies.map((copy) => ['corrupt', copy]));
  assert.equal(rows().length, 2);
});

test('an index over 256 MiB is refused and left as it is', async (t) => {
  const place = newHome(t), size = 256 * 2 ** 20 + 1;
  fs.writeFileSync(place.file, INDEX);
  fs.truncateSync(place.file, size);
  await assertBothRefuse(place, { code: 'too-large', message: /256 MiB/ });
  assert.equal(fs.statSync(place.file).size, size);
});

test('an index nested deeper than 128 is refused and left as it is', async (t) => {
  const place = newHome(t), text = `{"runs":${'['.repeat(128)}${']'.repeat(128)}}`;
  fs.writeFileSync(place.file, text);
  await assertBothRefuse(place, { code: 'too-large', message: /deeper than 128/ });
  assert.equal(fs.readFileSync(place.file, 'utf8'), text);
});

test('a folder in the index\'s place is an error', async (t) => {
  const place = newHome(t);
  fs.mkdirSync(place.file);
  await assertBothRefuse(place, { code: 'io', message: /folder/ });
});

test('a named pipe in the index\'s place is an error, not a wait', unix, async (t) => {
  const place = newHome(t);
  execFileSync('mkfifo', [place.file]);
  await assertBothRefuse(place, { code: 'io', message: /not a regular file/ });
  assert.ok(fs.statSync(place.file).isFIFO());
});

test('a dangling link in the index\'s place is a missing file', unix, async (t) => {
  for (const open of [(home) => new Registry(home), newDropIn]) {
    const { home, file, rows, names } = newHome(t);
    fs.symlinkSync(path.join(home, 'nowhere'), file);
    assert.deepEqual(await new Registry(home).list(), []);
    await open(home).begin('merge');
    assert.deepEqual([rows().length, fs.lstatSync(file).isFile(), names().includes('nowhere')], [1, true, false]);
  }
});

test('a folder, pipe or dangling link in the lock\'s place ends in a timeout', unix, async (t) => {
  for (const make of [fs.mkdirSync, (lock) => execFileSync('mkfifo', [lock]), (lock) => fs.symlinkSync('nowhere', lock)]) {
    const { home, file, names } = newHome(t);
    make(`${file}.lock`);
    await assert.rejects(new Registry(home, { lockTimeoutMs: 20 }).begin('merge'), { code: 'lock-timeout' });
    assert.deepEqual(names(), ['runs.json.lock']);
  }
});

test('a file in the home\'s place is an error at once', async (t) => {
  const { file } = newHome(t);
  fs.writeFileSync(file, '');
  await assert.rejects(new Registry(file).begin('merge'), { code: 'io' });
  await assert.rejects(dsh.nodeEvolutionIo().writeText(path.join(file, 'below'), 'x'), { code: 'EEXIST' });
});
