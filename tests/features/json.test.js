'use strict';
// The scanner against JSON.parse, on valid lines and on damaged copies of them.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, Ledger } = require('runcore');
const amicus = require('runcore/amicus');
const tumwater = require('runcore/tumwater');
const { scratch, seeded } = require('../support');

const NUMBERS = ['0', '-0', '7', '12345678', '123456789', '1793026800000', '999999999999999', '1000000000000000', '12345678.5', '-123456789012345', '9007199254740993', '123456789012345678901234', '0.1', '-1.5e-7', '1E+3', '1e999', '2.2250738585072011e-308'];
const PIECES = ['a', 'model', ' ', 'é', '日本', '🚀', '\\n', '\\"', '\\\\', '\\/', '\\u0041', '\\ud83d\\ude80', '\\ud83e', '\\udc00', 'x'.repeat(31), '\\\\'.repeat(15), 'y'.repeat(27), '\u2028', '\u007f'];
const KEYS = ['"model"', '"mod\\u0065l"', '"tokens"', '"input"', '"cost"', '"amount"', '"7"', '"2"', '"__proto__"', '""', `"${'k'.repeat(40)}"`];
const NOISE = [...'{}[]",:\\-+.eE0 19tfnu\t\r\0\x1f'].map((char) => char.charCodeAt(0)).concat(0x80, 0xc3, 0xed, 0xa0, 0xff);

function randomLines(seed, count) {
  const { below, chance, pick } = seeded(seed);
  const gap = () => (chance(0.1) ? pick(' ', '\t', '\r', '  ') : '');
  const some = (most, make) => Array.from({ length: below(most) }, make);
  const object = (depth) => `{${gap()}${some(6, () => `${gap()}${pick(...KEYS)}${gap()}:${value(depth + 1)}`).join(',')}}`;
  const value = (depth) => gap() + [
    () => pick(...NUMBERS), () => `"${some(5, () => pick(...PIECES)).join('')}"`, () => pick('null', 'true', 'false'),
    () => object(depth), () => object(depth), () => `[${some(4, () => value(depth + 1)).join(',')}]`,
  ][below(depth > 3 ? 3 : 6)]() + gap();
  return Array.from({ length: count }, () => {
    const bytes = [...Buffer.from(chance(0.95) ? object(0) : value(0))];
    for (let edits = chance(0.5) ? 1 + below(2) : 0; edits > 0; edits--) bytes.splice(below(bytes.length + 1), below(2), ...some(3, () => pick(...NOISE)));
    return Buffer.from(bytes);
  });
}

function parsed(line) {
  try {
    const value = JSON.parse(line.toString());
    return value !== null && typeof value === 'object' && !Array.isArray(value) ? value : null;
  } catch {
    return null;
  }
}

const joined = (lines) => Buffer.concat(lines.flatMap((line) => [line, Buffer.from('\n')]));

for (const seed of [1, 2, 3]) {
  test(`lines are judged, read and printed as JavaScript does it (seed ${seed})`, (t) => {
    const [root, lines] = [scratch(t), randomLines(seed, 8000)];
    const objects = lines.map(parsed).filter(Boolean);
    assert.ok(objects.length > 3000 && objects.length < 7000);
    assert.deepEqual(lines.map((line) => tumwater.parseEventLine(line.toString())), lines.map(parsed));

    fs.mkdirSync(path.join(root, '.tumwater/log'), { recursive: true });
    fs.writeFileSync(path.join(root, '.tumwater/log/events.jsonl'), joined(lines));
    assert.deepEqual(tumwater.readEvents(root, Infinity), objects);

    fs.writeFileSync(path.join(root, 'spend-ledger.jsonl'), joined(lines));
    const { text } = amicus.buildSpendResult({ rows: true }, { dir: root }).content[0];
    assert.equal(text.slice(text.indexOf('"rows":')), `"rows":${JSON.stringify(objects.slice(0, 1000))},"rowsTruncated":true}`);
  });

  test(`the fields picked out of a line are the ones JavaScript finds (seed ${seed})`, async (t) => {
    const lines = randomLines(seed, 8000).filter((line) => !line.includes(0));
    const expected = new Map();
    for (const row of lines.map(parsed).filter(Boolean)) {
      const key = (typeof row.model === 'string' && row.model) || null;
      const [amount, input, calls] = expected.get(key) ?? [0, 0, 0];
      const finite = (number) => (Number.isFinite(number) ? number : 0);
      expected.set(key, [amount + finite(row.cost?.amount), input + finite(row.tokens?.input), calls + 1]);
    }
    // amicus's sums take any number, as JavaScript does. The general ones refuse many of these.
    const dir = scratch(t);
    fs.writeFileSync(path.join(dir, 'spend-ledger.jsonl'), joined(lines));
    const doc = JSON.parse(amicus.buildSpendResult({}, { dir }).content[0].text);
    const keyOf = ({ key }) => (key === '(unattributed)' ? null : key);
    assert.deepEqual(new Map(doc.groups.map((sums) => [keyOf(sums), [sums.amount, sums.tokens.input, sums.runs]])), expected);

    const { groups } = await Ledger.fromBytes(joined(lines)).rollup();
    const expectedCalls = new Map([...expected].map(([key, [, , calls]]) => [key, calls]));
    assert.deepEqual(new Map(groups.map(({ key, calls }) => [key, calls])), expectedCalls);
  });
}

test('no depth of nesting overflows the stack', (t) => {
  const dir = scratch(t);
  fs.writeFileSync(path.join(dir, 'spend-ledger.jsonl'), `{"model":"m","deep":${'['.repeat(1e6)}${']'.repeat(1e6)}}\n`);
  assert.match(amicus.buildSpendResult({ rows: true }, { dir }).content[0].text, /"runs":1,.*"deep":\[{1000}/);
  fs.writeFileSync(path.join(dir, 'spend-ledger.jsonl'), `{"model":"m","deep":${'{"a":'.repeat(1e6)}0${'}'.repeat(1e6)}}\n`);
  assert.match(amicus.buildSpendResult({}, { dir }).content[0].text, /"runs":1,/);
});

test('a window finds its rows among old ones, however their time is written', (t) => {
  const now = Date.UTC(2026, 9, 26, 15);
  const old = `${JSON.stringify({ ts: '2026-01-01T00:00:00.000Z', model: 'old' })}\n`.repeat(3);
  for (const recent of [
    '{"ts":"2026-10-26T00:00:00Z"}',
    '{ "model" : "m", "ts"\t: "2026-10-26" }',
    '{"ts":"2026-01-01","ts":"2026-10-26"}',
    '{"\\u0074s":"2026-10-26"}',
    '{"ts":"2026-\\u00310-26"}',
    '{"ts":"2026-10-24T23:00:00-23:00"}',
  ]) {
    const dir = scratch(t);
    fs.writeFileSync(path.join(dir, 'spend-ledger.jsonl'), `${old}${recent}\n${old}`);
    const doc = JSON.parse(amicus.buildSpendResult({ since: '1d' }, { dir, now: () => now }).content[0].text);
    assert.equal(doc.total.runs, 1, recent);
  }
});

test('an ISO time is the instant that Date gives it, in any year', async (t) => {
  const { below } = seeded(1);
  const dates = ['0000-02-29', '1900-03-01', '2000-02-29', '2100-02-28', '-000001-12-31', '+275760-09-13'];
  const times = [...dates.map(Date.parse), ...Array.from({ length: 2000 }, () => (below(2e8) - 1e8) * 86_399_999)];
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, times.map((time) => `${JSON.stringify({ ts: new Date(time), type: 'wake' })}\n`).join(''));
  const { events } = await new EventLog(file).read();
  assert.deepEqual(events.map(({ ts }) => ts), times);
});
