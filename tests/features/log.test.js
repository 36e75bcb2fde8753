'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { EventLog, History, Ledger } = require('runcore');
const amicus = require('runcore/amicus');
const tumwater = require('runcore/tumwater');
const { scratch, lines, child, seeded } = require('../support');

function logIn(t, options) {
  const file = path.join(scratch(t), 'events.jsonl');
  return [new EventLog(file, options), file];
}
const numbered = (from, count) => Array.from({ length: count }, (_, i) => ({ ts: 1, n: from + i }));
const numbers = ({ events }) => events.map(({ n }) => n);
const range = (from, count) => numbers({ events: numbered(from, count) });

test('both envelopes are written as their packages write them, and read as one event', async (t) => {
  t.mock.method(Date, 'now', () => 5000);
  const [flat, file] = logIn(t);
  const event = { legId: 'l1', type: 'leg-started', source: 'w1' };
  flat.append(event);
  new EventLog(file, { envelope: 'versioned' }).append(event);
  amicus.appendEvent(path.dirname(file), { event: 'leg-started', id: 'w1', legId: 'l1' });
  const [first, second, third] = fs.readFileSync(file, 'utf8').split('\n');
  assert.equal(first, '{"ts":5000,"source":"w1","type":"leg-started","legId":"l1"}');
  assert.equal(second, third);
  assert.deepEqual((await flat.read({ types: ['leg-started'], since: 5000 })).events, Array(3).fill({ ts: 5000, ...event }));
});

test('read filters before it counts, and its cursor goes on from the end', async (t) => {
  const [log] = logIn(t, { rotate: { bytes: 100 } });
  for (let n = 0; n < 30; n++) log.append({ ts: n, type: n % 3 ? 'other' : 'wanted', n });
  assert.deepEqual(numbers(await log.read()), range(0, 30));
  const read = await log.read({ types: ['wanted'], until: 27, last: 2 });
  assert.deepEqual(numbers(read), [21, 24]);
  log.append({ n: 30 });
  assert.deepEqual(numbers(log.follow({ from: read.cursor }).poll()), [30]);
});

test('sources, runId and fields pick events and their keys, whatever form the lines have', async (t) => {
  const [log, file] = logIn(t);
  fs.writeFileSync(file, lines([
    { ts: 1, source: 'qa', type: 'wake', runId: 'a', nested: { source: 'docs', n: 9 }, n: 1 },
    { ts: 2, source: 'docs', type: 'wake', runId: 'a', n: 2 },
    'damaged',
    { schemaVersion: 1, type: 'event', event: 'wake', ts: '1970-01-01T00:00:00.003Z', id: 'qa', n: 3 },
    { ts: 4, loop: 'qa', type: 'tick_end', tick: 7 },
    ' { "n" : 0, "sour\\u0063e" : "q\\u0061", "n" : 5, "a.b" : "\\ud83e", "__proto__" : 1, "runId" : "b" } ',
  ]));
  const read = async (query) => (await log.read(query)).events;
  assert.deepEqual(await read({ sources: ['qa'], fields: ['ts', 'type', 'n', 'run', 'n'] }), [
    { ts: 1, type: 'wake', n: 1 }, { ts: 3, type: 'wake', n: 3 }, { ts: 4, type: 'run_end', run: 7 }, { n: 5 },
  ]);
  assert.deepEqual(await read({ runId: 'a', fields: ['source'] }), [{ source: 'qa' }, { source: 'docs' }]);
  const [odd] = await read({ runId: 'b', fields: ['a.b', '__proto__'] });
  assert.deepEqual(Object.entries(odd), [['a.b', '\ud83e'], ['__proto__', 1]]);
  assert.deepEqual([await read({ sources: [] }), await read({ sources: ['docs'], fields: [] })], [[], [{}]]);
  assert.equal((await log.read({ sources: ['nobody'] })).skipped.count, 1);
  await assert.rejects(log.read({ sources: 'qa' }), { code: 'invalid-argument', message: /sources/ });
});

test('sources give what a filter over every event gives, and the same damage', async (t) => {
  const [log, file] = logIn(t);
  const { pick } = seeded(1);
  const names = ['qa', 'qa-2', 'dedupe', 'tumwater', 'a/b', 'é', ''];
  const line = (n) => pick(
    JSON.stringify({ ts: n, source: pick(...names), role: pick(...names) }),
    JSON.stringify({ ts: n, loop: pick('dry', 'harness', 'qa') }),
    `${JSON.stringify({ type: 'event', event: 'wake', id: pick(...names) })}\r`,
    pick('{"source":"\\u0071a"}', '{"source":"a\\/b"}', '{"source":"qa",}', '{"ts":1,"sou', '{"a":1}\0{"b":2}', '[]', ''),
  );
  fs.writeFileSync(file, lines(Array.from({ length: 300 }, (_, n) => line(n))));
  const all = await log.read();
  for (const sources of [...names.map((name) => [name, 'qa']), names]) {
    const { events, skipped } = await log.read({ sources });
    assert.deepEqual([events, skipped], [all.events.filter(({ source }) => sources.includes(source)), all.skipped]);
  }
});

test('last counts matches, and a follower goes on with the same query from the cursor', async (t) => {
  const [log] = logIn(t, { rotate: { bytes: 200 } });
  const append = (n) => log.append({ source: n % 3 ? 'other' : 'qa', type: 'wake', n });
  range(0, 30).forEach(append);
  const query = { sources: ['qa'], fields: ['n'], last: 2 };
  const { events, cursor } = await log.read(query);
  assert.deepEqual(events, [{ n: 24 }, { n: 27 }]);
  range(30, 10).forEach(append);
  assert.deepEqual(log.follow({ ...query, from: cursor }).poll().events, [30, 33, 36, 39].map((n) => ({ n })));
  const follower = log.follow({ ...query, from: cursor });
  for await (const { n } of follower) if (n === 33) break;
  assert.deepEqual(numbers(log.follow({ ...query, from: follower.cursor }).poll()), [36, 39]);
  assert.throws(() => log.follow(query), { code: 'invalid-argument', message: /^last/ });
});

test('a follower lets the event loop turn while it passes over events that it does not want', async (t) => {
  const [log, file] = logIn(t);
  fs.writeFileSync(file, lines([...Array(1000).fill({ pad: 'x'.repeat(1000) }), { source: 'qa' }]));
  let hasTurned = false;
  setImmediate(() => { hasTurned = true; });
  const { value } = await log.follow({ sources: ['qa'] })[Symbol.asyncIterator]().next();
  assert.deepEqual([value, hasTurned], [{ source: 'qa' }, true]);
});

test('only keep deletes archives', async (t) => {
  for (const [keep, files] of [[undefined, 12], [2, 3], [0, 1]]) {
    const [log, file] = logIn(t, { rotate: { bytes: 1, keep } });
    numbered(0, 12).forEach((event) => log.append(event));
    assert.equal(fs.readdirSync(path.dirname(file)).length, files);
    assert.deepEqual(numbers(await log.read()), range(12 - files, files));
  }
});

test('a wrong event or option is refused by name, and nothing is written', (t) => {
  const [log, file] = logIn(t);
  const cycle = {};
  cycle.cycle = cycle;
  for (const event of [null, [], 'text', cycle, { big: 1n }, { ts: 'noon' }]) assert.throws(() => log.append(event), { code: 'invalid-argument', message: /^event/ });
  assert.throws(() => new EventLog(file, { envelope: 'versioned' }).append({ type: 'a', event: 'b' }), { message: /event\.event/ });
  assert.throws(() => new EventLog(file, { rotate: { keep: 1 } }), { message: /rotate.*bytes/ });
  assert.throws(() => log.follow({ from: 'middle' }), { code: 'invalid-argument', message: /from.*middle/ });
  assert.equal(fs.existsSync(file), false);
});

test('the zeros that a crash leaves hide no neighbour', async (t) => {
  const [log, file] = logIn(t);
  const [a, b, c] = numbered(1, 3).map((event) => JSON.stringify(event));
  const text = `${a}${'\0'.repeat(4096)}\n${'\0'.repeat(300)}${b}\n${c}${'\0'.repeat(9000)}`;
  fs.writeFileSync(file, text);
  const read = await log.read();
  assert.deepEqual(numbers(read), [1, 2, 3]);
  assert.deepEqual(read.skipped, { count: 3, lines: [a.length, a.length + 4097, text.length - 9000].map((offset) => ({ file, offset, reason: 'NUL bytes' })) });
  log.append({ n: 4 });
  assert.deepEqual(numbers(log.follow({ from: read.cursor }).poll()), [4]);
  assert.deepEqual(numbers(log.follow().poll()), [1, 2, 3, 4]);
});

test('a line torn at any point is skipped once, and one that lacks only its line feed is kept', async (t) => {
  const [, file] = logIn(t);
  const second = Buffer.from('{"ts":1,"n":2,"text":"é🚀"}');
  for (let cut = 1; cut <= second.length; cut++) {
    fs.writeFileSync(file, Buffer.concat([Buffer.from('{"ts":1,"n":1}\n'), second.subarray(0, cut)]));
    const log = new EventLog(file), follower = log.follow(), whole = cut === second.length;
    assert.deepEqual([numbers(follower.poll()), (await log.read()).skipped.count], [[1], whole ? 0 : 1]);
    log.append({ n: 3 });
    const [read, polled] = [await log.read(), follower.poll()];
    assert.deepEqual([numbers(read), read.skipped.count], whole ? [[1, 2, 3], 0] : [[1, 3], 1]);
    assert.deepEqual([numbers(polled), polled.skipped.count], whole ? [[2, 3], 0] : [[3], 1]);
  }
});

test('skipped counts every fault and lists the first hundred', async (t) => {
  const [log, file] = logIn(t);
  fs.writeFileSync(file, lines(Array(300_000).fill('7')));
  const { skipped } = await log.read();
  assert.deepEqual([skipped.count, skipped.lines.length, skipped.lines[99]], [300_000, 100, { file, offset: 198, reason: 'not a JSON object' }]);
});

for (const [what, change, reset, expected] of [
  ['cut and given 2', (file) => fs.writeFileSync(file, lines(numbered(10, 2))), true, range(10, 2)],
  ['cut and given 20', (file) => fs.writeFileSync(file, lines(numbered(10, 20))), true, range(10, 20)],
  ['rewritten to the same size', (file) => fs.writeFileSync(file, lines(numbered(5, 5))), true, range(5, 5)],
  ['removed and started again', (file) => { fs.rmSync(file); fs.writeFileSync(file, lines(numbered(1, 6))); }, true, range(1, 6)],
  ['put back with 1 more', (file) => { fs.rmSync(file); fs.writeFileSync(file, lines(numbered(0, 6))); }, false, [5]],
  ...['.1', '.old'].map((suffix) => [`given 1 more and renamed to ${suffix}`, (file) => {
    fs.appendFileSync(file, lines(numbered(5, 1)));
    fs.renameSync(file, file + suffix);
    fs.writeFileSync(file, lines(numbered(6, 3)));
  }, false, range(5, 4)]),
]) {
  test(`a followed file that is ${what}, also from a saved cursor in another process`, async (t) => {
    const [log, file] = logIn(t);
    fs.writeFileSync(file, lines(numbered(0, 5)));
    const follower = log.follow();
    assert.equal(follower.poll().events.length, 5);
    const saved = follower.cursor;
    change(file);
    const resumed = child(t, (name, from) => new (require('runcore').EventLog)(name).follow({ from }).poll(), file, saved);
    for (const batch of [follower.poll(), await resumed.answer()]) assert.deepEqual([batch.reset, numbers(batch)], [reset, expected]);
    assert.deepEqual(follower.poll(), { events: [], skipped: { count: 0, lines: [] }, reset: false, more: false });
  });
}

test('a follower whose file has been rotated out says so, and goes on with what is kept', (t) => {
  const [log] = logIn(t, { rotate: { bytes: 1, keep: 2 } });
  log.append({ n: 0 });
  const follower = log.follow({ from: 'end' });
  numbered(1, 9).forEach((event) => log.append(event));
  const batch = follower.poll();
  assert.deepEqual([batch.reset, numbers(batch)], [true, [7, 8, 9]]);
});

test('maxBytes bounds a poll, but never stalls it', (t) => {
  const [log] = logIn(t, { rotate: { bytes: 50 } });
  numbered(0, 10).forEach((event) => log.append(event));
  for (const [maxBytes, most] of [[1, 1], [40, 2]]) {
    const follower = log.follow(), seen = [];
    for (let batch = { more: true }; batch.more;) {
      batch = follower.poll({ maxBytes });
      assert.ok(batch.events.length <= most);
      seen.push(...numbers(batch));
    }
    assert.deepEqual(seen, range(0, 10));
  }
});

test('a cursor saved inside a for await loop loses nothing', async (t) => {
  const [log] = logIn(t, { rotate: { bytes: 50 } });
  numbered(0, 10).forEach((event) => log.append(event));
  const stop = new AbortController(), follower = log.follow({ signal: stop.signal });
  setTimeout(() => log.append({ n: 10 }), 20);
  for await (const { n } of follower) {
    assert.deepEqual(numbers(log.follow({ from: follower.cursor }).poll()).slice(0, Math.max(0, 9 - n)), range(n + 1, Math.max(0, 9 - n)));
    if (n === 10) setTimeout(() => stop.abort(), 5);
  }
  assert.deepEqual(follower.poll().events, []);
});

test('four writers rotate under a follower and a reader, and nothing is lost or repeated', async (t) => {
  const [log, file] = logIn(t);
  const writers = ['a', 'b', 'c', 'd'].map((source) => child(t, (name, who) => {
    const own = new (require('runcore').EventLog)(name, { rotate: { bytes: 8 << 20 } });
    for (let n = 0; n < 500; n++) own.append({ source: who, type: 'run_end', run: n, text: 'x'.repeat(50 + (n % 5 ? n : (n * 7919) % 262_000)) });
  }, file, source).answer());
  const inOrder = (pairs) => {
    const next = {};
    for (const [who, n] of pairs) assert.equal(n, (next[who] = (next[who] ?? -1) + 1));
    return pairs.length;
  };
  let writing = true;
  const done = Promise.all(writers).finally(() => { writing = false; });
  const follower = log.follow(), history = new History(file), followed = [];
  for (let more = true; more;) {
    more = writing;
    const batch = follower.poll(), { rows, skipped } = await history.rows();
    followed.push(...batch.events.map(({ source, run }) => [source, run]));
    assert.deepEqual([batch.reset, batch.skipped.count, skipped.count], [false, 0, 0]);
    inOrder(rows.reverse().map(({ role, run }) => [role, run]));
    more ||= batch.more;
  }
  await done;
  assert.equal(inOrder(followed), 2000);
  assert.equal(inOrder((await log.read()).events.map(({ source, run }) => [source, run])), 2000);
  assert.ok(fs.existsSync(`${file}.4`));
});

test('writers that meet a full tumwater log at once rotate it once', async (t) => {
  const root = scratch(t), folder = path.join(root, '.tumwater/log');
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, 'events.jsonl'), Buffer.alloc((16 << 20) + 1, '\n'));
  await Promise.all([0, 1, 2, 3].map(() => child(t, (project, at) => {
    const { logEvent } = require('runcore/tumwater');
    while (Date.now() < at);
    logEvent(project, { type: 'wake' });
  }, root, Date.now() + 400).answer()));
  assert.deepEqual([fs.readdirSync(folder), tumwater.readEvents(root).length], [['events.jsonl', 'events.jsonl.1'], 4]);
});

test('a file saved with a byte order mark and CRLF reads as a clean one', async (t) => {
  const [log, file] = logIn(t);
  const text = lines([{ ts: 1, source: 'qa', type: 'run_end', tokens: null, cost: { amount: 2 } }, '', { ts: 2, type: 'wake' }]);
  const answers = async () => [(await log.read()).events, await new History(file).rows(), await new Ledger(file).rollup(), log.follow().poll()];
  fs.writeFileSync(file, text);
  const clean = await answers();
  fs.writeFileSync(file, `\ufeff${text.replaceAll('\n', '\r\n')}`);
  assert.deepEqual(await answers(), clean);
});

test('UTF-16 is an error that says so, and nothing is appended to it', async (t) => {
  const root = scratch(t), dir = path.join(root, '.tumwater/log');
  const [file, ledgerFile] = ['events.jsonl', 'spend-ledger.jsonl'].map((name) => path.join(dir, name));
  fs.mkdirSync(dir, { recursive: true });
  const [marked, bare] = ['\ufeff', ''].map((mark) => Buffer.from(`${mark}{"ts":1}\r\n`, 'utf16le'));
  for (const bytes of [marked, bare, Buffer.from(marked).swap16(), Buffer.from(bare).swap16()]) {
    [file, ledgerFile].forEach((name) => fs.writeFileSync(name, bytes));
    const log = new EventLog(file), ledger = new Ledger(ledgerFile);
    for (const call of [
      () => log.read(), () => log.append({}), () => log.follow().poll(), () => new History(file).rows(), () => History.fromBytes(bytes).rows(),
      () => ledger.rollup(), () => ledger.append({ model: 'm' }), () => tumwater.logEvent(root, {}), () => amicus.readSpendRows(dir), () => amicus.amicus_spend({}, '', { dir }),
    ]) await assert.rejects(async () => call(), { code: 'encoding', message: /UTF-16/ });
    amicus.appendEvent(dir, {});
    assert.equal(tumwater.readWindowEvents(root, '1970-01-01').logState, 'unreadable');
    assert.deepEqual([fs.readFileSync(file), fs.readFileSync(ledgerFile)], [bytes, bytes]);
  }
});

test('an event that uses the words of the other envelope or of the old vocabulary comes back as it was', async (t) => {
  const cases = [['flat', { ts: 5, source: 'hook', type: 'event', event: 'push' }], ['versioned', { ts: 2e9, source: 'agent', type: 'landed', loop: 'outer', tick: 7 }]];
  for (const [envelope, event] of cases) {
    const log = new EventLog(path.join(scratch(t), 'events.jsonl'), { envelope });
    log.append({ ...event, ts: new Date(event.ts) });
    assert.deepEqual((await log.read()).events, [event]);
  }
});
