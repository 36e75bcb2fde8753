'use strict';
// What every command does with a terminal, a pipe, a spreadsheet and a wrong argument.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Recorder } = require('runcore');
const { scratch, lines, until } = require('../support');
const { SAMPLE, commandTest, inTerminal, onUnix, recordsOf, rowsOf } = require('./support.js');

const TABLES = [['history'], ['history', '--summary'], ['spend'], ['runs'], ['merges']];
const COMMANDS = [
  'history', 'show', 'spend', 'runs', 'merges', 'report', 'follow', 'exec', 'record', 'wait', 'cancel', 'index',
  'prune', 'copy', 'completions',
];

/** A folder in which every text is this one. */
async function recordsFullOf(t, text) {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  await (await recorder.begin({ role: text })).end({ state: 'succeeded', commit: text, summary: text });
  const run = await recorder.begin({ role: text, model: text });
  await run.stage(text);
  run.spend({ cost: 1 });
  await run.end({ state: 'failed', error: text });
  recorder.log.append({ source: text, type: text, [text]: text });
  await recorder.close();
  return { home, id: run.id };
}

commandTest('tables fit the width that they are given, and an error is still seen', async (t, runcore) => {
  const { home, id } = await recordsFullOf(t, `went wrong ${'and so on '.repeat(30)}`);
  for (const columns of [40, 60, 80, 120]) {
    const accounts = [['show', id, home], ['show', 'feature#42', SAMPLE]];
    for (const args of [...accounts, ...TABLES.flatMap((table) => [[...table, home], [...table, SAMPLE]])]) {
      const { stdout } = runcore(args, { env: { COLUMNS: `${columns}` } });
      assert.deepEqual(stdout.split('\n').filter((line) => line.length > columns), [], args.join(' '));
    }
    assert.match(runcore(['history', home], { env: { COLUMNS: `${columns}` } }).stdout, /↳ went wrong and so on/);
  }
});

commandTest("a table takes its terminal's width", inTerminal, (t, runcore) => {
  const { stdout } = runcore.terminal('stty rows 24 cols 70; runcore history', { cwd: SAMPLE, env: { NO_COLOR: '1' } });
  assert.equal(Math.max(...stdout.split('\r\n').map((line) => line.length)), 70);
});

commandTest('wide and combining characters stay in their columns', (t, runcore) => {
  const file = path.join(scratch(t), 'events.jsonl');
  const widths = { 機能開発: 8, '✅ok': 4, 'cafe\u0301': 4, plain: 5 };
  fs.writeFileSync(file, lines(Object.keys(widths).map((source) => ({ ts: 1, source, type: 'run_end', run: 1 }))));
  const rows = rowsOf(runcore(['history', file])).reverse();
  Object.entries(widths).forEach(([role, width], index) => {
    assert.ok(rows[index].includes(`  ${role}${' '.repeat(8 - width)}  #1`), rows[index]);
  });
});

commandTest('no control character from a file reaches the screen', async (t, runcore) => {
  const nasty = 'a\u001b[2J\u009b\u007f\r\n\u0007\u202eb';
  const { home, id } = await recordsFullOf(t, nasty);
  const others = [['wait', id], ['show', id], ['runs', nasty], [nasty]];
  const outputs = [
    ...[...TABLES, ...others].flatMap((args) => [args, [...args, '--json']]),
    ...TABLES.map((args) => [...args, '--csv']),
  ].map((args) => runcore(args, { cwd: home }));
  const { seen } = runcore.start(['follow', '-n', '1', home]);
  await until(() => seen.stdout.includes('\n'));
  for (const { stdout, stderr } of [...outputs, seen]) {
    assert.match(stdout + stderr, /\[2J/);
    assert.doesNotMatch((stdout + stderr).replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
  }
});

commandTest('no CSV cell starts a formula', async (t, runcore) => {
  for (const text of ['=SUM(1,"2")', '+1', '-1+1', '@A1', '\t=1', '\u0007=1']) {
    const { home } = await recordsFullOf(t, text);
    for (const args of TABLES) {
      const cells = recordsOf(runcore([...args, home, '--csv'])).flatMap(Object.values);
      assert.deepEqual(cells.filter((cell) => /^\s*[=+@-]/.test(cell)), []);
      assert.ok(cells.some((cell) => cell.startsWith("'") && cell.endsWith(text.slice(1))));
    }
  }
});

commandTest('CSV has whole texts, plain numbers, and a header even with no rows', (t, runcore) => {
  const file = path.join(scratch(t), 'events.jsonl');
  const summary = `a "quoted", ${'long '.repeat(80)}text`;
  const end = { ts: 0, source: 'qa', type: 'run_end', run: 7, result: 'no_change', tokens: 123_456, costUsd: 0.001234 };
  fs.writeFileSync(file, lines([{ ...end, summary, runId: 'a-very-long-id' }]));
  const [record] = recordsOf(runcore(['history', file, '--csv', '--tz', 'Asia/Tokyo']));
  assert.deepEqual(record, {
    ...record,
    time: '1970-01-01T09:00:00+09:00', id: 'a-very-long-id', run: '7', tokens: '123456', cost_usd: '0.001234', summary,
  });
  assert.match(runcore(['history', file, '--csv', '--role', 'nobody']).stdout, /^time,id,role,.*\n$/);
});

commandTest('colour is for a terminal, and never with NO_COLOR', inTerminal, (t, runcore) => {
  const isColoured = ({ stdout }) => stdout.includes('\u001b[');
  assert.ok(isColoured(runcore.terminal('runcore history', { cwd: SAMPLE })));
  assert.ok(!isColoured(runcore.terminal('runcore history', { cwd: SAMPLE, env: { NO_COLOR: '1' } })));
  assert.ok(!isColoured(runcore(['history', SAMPLE])));
});

commandTest('a closed pipe ends the command quietly', async (t, runcore) => {
  const file = path.join(scratch(t), 'events.jsonl');
  fs.writeFileSync(file, lines(Array(20_000).fill({ ts: 1, type: 'run_end' })));
  for (const args of [['history', '-n', '20000'], ['follow', '--from', 'start']]) {
    const command = runcore.start([...args, file]);
    command.stdout.once('data', () => command.stdout.destroy());
    assert.equal((await command.closed)[0], 0);
    assert.equal(command.seen.stderr, '');
  }
});

commandTest('a wrong flag, value or path is one line that names it', (t, runcore) => {
  const empty = scratch(t);
  for (const [args, message] of [
    [['histry'], /histry; did you mean history/],
    [['history', '--wat'], /--wat/],
    [['history', '--since'], /--since needs a value/],
    [['history', '--role', '--json'], /--role needs a value/],
    [['history', '--role', ''], /--role needs a value/],
    [['history', '--role', 'a', '--role', 'b'], /--role is given twice/],
    [['history', '--json=yes'], /--json takes no value/],
    [['history', '--json', '--csv'], /--json cannot be combined with --csv/],
    [['history', '--since', 'soon'], /--since.*soon/],
    [['history', '-n', '0'], /-n.*0/],
    [['history', '--result', 'merge'], /--result.*did you mean merged/],
    [['history', '--tz', 'Tokio'], /--tz.*Asia\/Tokyo/],
    [['history', '--by', 'day'], /--by needs --summary/],
    [['history', '--summary', '--by', 'x'], /--by.*role, model, day/],
    [['history', '.', 'more'], /more/],
    [['history', 'nowhere'], /event log in nowhere: no such/],
    [['follow', '--from', 'x'], /--from/],
    [['follow', '--tz', 'x'], /--tz/],
    [['spend', '--by', 'week'], /--by.*model, wave/],
    [['spend', '--budget', 'lots'], /--budget.*lots/],
    [['spend', '--budget', '-5'], /--budget.*-5/],
    [['wait'], /ID/],
    [['prune'], /--before is missing/],
    [['prune', empty, '--before', '1d'], /looked for events\.jsonl/],
    [['show', 'feature#999'], /no run feature#999/],
    [['wait', 'a', '--timeout', 'x'], /--timeout/],
    [['exec', '--', 'true'], /--role is missing/],
    [['exec', '--role', 'a'], /COMMAND is missing/],
    [['completions', 'dos'], /dos.*bash/],
    [['report', 'nowhere'], /nowhere: no such/],
    [['history', empty], /looked for events\.jsonl, \.tumwater/],
    [['spend', empty], /looked for spend-ledger\.jsonl/],
    [['runs', empty], /looked for runs\.json/],
  ]) {
    const { status, stdout, stderr } = runcore(args, { cwd: SAMPLE });
    assert.deepEqual([status, stdout], [2, ''], args.join(' '));
    assert.match(stderr, /^runcore: .*\n$/);
    assert.match(stderr, message);
  }
});

commandTest('a URL in the wrong place, or mistyped, does not show its password', (t, runcore) => {
  const cwd = scratch(t);
  const url = 'postgres://me:s3 cr@t@db.invalid/records';
  for (const args of [
    [url], ['history', '.', url], ['show', url, SAMPLE], ['spend', '--since', url], ['runs', `--hoem=${url}`],
    ['runs', '.', 'postgres://db.invalid/records?password=s3cret'],
    ['exec', '--role', 'a', '--home', url.replace('postgres', 'postgress'), '--', 'true'],
  ]) {
    const { status, stdout, stderr } = runcore(args, { cwd });
    assert.equal(status, 2);
    assert.doesNotMatch(stdout + stderr, /s3|cr@t/);
  }
  assert.deepEqual(fs.readdirSync(cwd), []);
});

commandTest('every command has help with examples, and a version', (t, runcore) => {
  for (const command of [[], ...COMMANDS.map((name) => [name])]) {
    assert.match(runcore([...command, '--help']).stdout, /Usage: runcore[^]*Examples:\n {2}runcore/);
    assert.equal(runcore([...command, '--version']).stdout, `${require('runcore/package.json').version}\n`);
  }
  assert.equal(runcore(['help', 'spend']).stdout, runcore(['spend', '--help']).stdout);
  assert.match(runcore([]).stdout, /Usage: runcore/);
});

commandTest('bash completes an option', onUnix, (t, runcore) => {
  const script = `source <(runcore completions bash)
    COMP_WORDS=(runcore runs --stu); COMP_CWORD=2; _runcore runcore --stu runs; echo "\${COMPREPLY[@]}"`;
  assert.equal(runcore.shell('bash -c "$SCRIPT"', { env: { SCRIPT: script } }).stdout, '--stuck\n');
});
