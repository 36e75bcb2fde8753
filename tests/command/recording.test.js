'use strict';
// `exec` and `record`.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Recorder } = require('runcore');
const { ROOT, scratch, lines, until } = require('../support');
const { commandTest, inTerminal, onUnix } = require('./support.js');

/** A program that says when it is ready, prints each of these signals, and ends with its standard input. */
const listener = (...signals) => [process.execPath, '-e', `
  for (const signal of ${JSON.stringify(signals)}) process.on(signal, () => console.log(signal));
  process.stdin.resume();
  console.log('ready', process.env.RUNCORE_RUN_ID);`];

/** Starts `exec` in a new folder, and waits until its program is ready. */
async function startExec(t, runcore, flags, program) {
  const home = scratch(t);
  const exec = runcore.start(['exec', '--role', 'agent', '--home', home, ...flags, '--', ...program]);
  t.after(() => exec.stdin.destroy());
  await until(() => /ready .*\n/.test(exec.seen.stdout));
  return { home, exec, id: /ready (.*)/.exec(exec.seen.stdout)[1] };
}

const lastRow = (runcore, home) => runcore.json(['history', home]).rows[0];

commandTest('exec passes the streams, the arguments and the status through', onUnix, (t, runcore) => {
  const home = path.join(scratch(t), 'new');
  const program = ['sh', '-c', 'cat; printf "%s|" "$@"; echo oops >&2; exit 3', 'sh', '--help', '$(a b)', ''];
  const args = ['exec', '--role', 'job', '--home', home, '--', ...program];
  const { status, stdout, stderr } = runcore(args, { input: 'in\n' });
  assert.deepEqual([status, stdout, stderr], [3, 'in\n--help|$(a b)||', 'oops\n']);
  const row = lastRow(runcore, home);
  assert.deepEqual(row, { ...row, role: 'job', run: 1, result: 'error', error: 'exited with status 3' });
  assert.equal(runcore(['exec', '--role', 'job', '--home', home, 'true']).status, 0);
  assert.equal(lastRow(runcore, home).result, 'no_change');
});

commandTest('exec records a program that cannot start, and exits as a shell would', onUnix, (t, runcore) => {
  const home = scratch(t);
  assert.equal(runcore(['exec', '--role', 'job', '--', home], { cwd: home }).status, 126);
  assert.equal(runcore(['exec', '--role', 'job', '--', './missing'], { cwd: home }).status, 127);
  assert.match(lastRow(runcore, home).error, /cannot run \.\/missing/);
});

commandTest('a nested exec is a child, unless it has another home', onUnix, (t, runcore) => {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'agent.sh'), `
    runcore exec --role apart --home other -- true
    cd /
    echo '{"cost":1}' | runcore record
    echo '{"cost":2}' | runcore exec --role inner -- runcore record
    home=$RUNCORE_HOME
    unset RUNCORE_HOME
    runcore exec --role named --home "$home" -- true`);
  assert.equal(runcore.shell('runcore exec --role outer --home records -- sh -e agent.sh', { cwd }).status, 0);
  const [named, inner, outer] = runcore.json(['runs', 'records'], { cwd });
  assert.deepEqual([named.parentRunId, inner.parentRunId], [outer.id, outer.id]);
  assert.equal(runcore.json(['spend', 'records', '--run', outer.id], { cwd }).total.amount, 3);
  assert.deepEqual(runcore.json(['history', 'records'], { cwd }).rows.map((row) => row.costUsd), [1, 0, 2]);
  assert.equal(runcore.json(['runs', 'other'], { cwd })[0].parentRunId, undefined);
});

commandTest('a connection string of another kind is refused, and is no name for a folder', (t, runcore) => {
  const cwd = scratch(t);
  const homes = [
    'host=db password=s3cret', 'host = db\tpassword = s3cret', 'Server=db;User Id=me;Password=s3cret',
    'jdbc:postgresql://db/x?password=s3cret', 'me:s3cret@db/x?next=https://y',
  ];
  for (const home of homes) {
    for (const args of [['history', home], ['record', home]]) {
      const { status, stderr } = runcore(args, { cwd, input: '{"cost":1}' });
      assert.equal(status, 2);
      assert.match(stderr, /starts with postgres:\/\//);
      assert.doesNotMatch(stderr, /s3cret/);
    }
  }
  assert.deepEqual(fs.readdirSync(cwd), []);
  assert.equal(runcore(['record', 'team/host=a day=1'], { cwd, input: '{"cost":1}' }).status, 0);
});

commandTest('exec passes signals on, and dies of the one that its program died of', onUnix, async (t, runcore) => {
  const { home, exec } = await startExec(t, runcore, [], listener('SIGINT', 'SIGHUP', 'SIGUSR1'));
  for (const signal of ['SIGINT', 'SIGHUP', 'SIGUSR1']) {
    exec.kill(signal);
    await until(() => exec.seen.stdout.includes(signal));
  }
  exec.kill('SIGTERM');
  assert.deepEqual(await exec.closed, [null, 'SIGTERM']);
  assert.equal(exec.seen.stderr, '');
  assert.equal(lastRow(runcore, home).result, 'user_aborted');
});

commandTest("exec's program has the terminal, and gets Ctrl-C once", inTerminal, async (t, runcore) => {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'agent.js'), `
    process.on('SIGINT', () => { console.log('interrupted'); setTimeout(process.exit, 200, 7); });
    process.stdin.resume();
    console.log('ready', process.stdin.isTTY, process.stdout.isTTY);`);
  const terminal = runcore.startInTerminal('exec runcore exec --role a -- node agent.js', { cwd });
  await until(() => terminal.seen.stdout.includes('\n'));
  terminal.stdin.write('\x03');
  assert.equal((await terminal.closed)[0], 7);
  assert.deepEqual(terminal.seen.stdout.match(/true|interrupted/g), ['true', 'true', 'interrupted']);
});

commandTest('a cancel is SIGTERM, and then SIGKILL', onUnix, async (t, runcore) => {
  const { home, exec, id } = await startExec(t, runcore, ['--kill-after', '1s'], listener('SIGTERM'));
  assert.equal(runcore(['cancel', id, home]).status, 0);
  assert.deepEqual(await exec.closed, [137, null]);
  assert.match(exec.seen.stdout, /SIGTERM/);
  assert.equal(lastRow(runcore, home).result, 'user_aborted');
});

commandTest('exec stops a program whose time is up', onUnix, (t, runcore) => {
  const cwd = scratch(t);
  const { status, stderr } = runcore(['exec', '--role', 'a', '--timeout', '50ms', '--', 'sleep', '20'], { cwd });
  assert.equal(status, 143);
  assert.match(stderr, /stopping sleep: .*time is up/);
  assert.equal(lastRow(runcore, cwd).result, 'timed_out');
});

commandTest('a program that tidies up after a stop has not succeeded', onUnix, async (t, runcore) => {
  const tidy = [process.execPath, '-e', `${listener()[2]}; process.on('SIGTERM', () => process.exit(0));`];
  const { home, exec, id } = await startExec(t, runcore, [], tidy);
  runcore(['cancel', id, home]);
  assert.deepEqual(await exec.closed, [143, null]);
});

commandTest('a nested exec has less time than the one around it', onUnix, (t, runcore) => {
  const inner = 'runcore exec --role inner -- printenv RUNCORE_KILL_AFTER_MS';
  assert.equal(runcore.shell(`runcore exec --role outer --kill-after 4s -- ${inner}`, { cwd: scratch(t) }).stdout, '2000\n');
});

commandTest("record keeps a response's provider and cost, and never its content", (t, runcore) => {
  const home = scratch(t);
  const usage = { input_tokens: 10, output_tokens: 5 };
  runcore(['record', home], { input: lines([
    { id: 'a', model: 'm', provider: 'groq', usage, cost: 1, choices: ['secret'] },
    { type: 'result', result: 'secret', total_cost_usd: 0.5, usage },
    { id: 'b', model: 'm', usage, cost: 2, output: [{ text: 'secret' }] },
    { type: 'response.completed', response: { id: 'c', usage, output: ['secret'] }, cost: 4 },
    { cost: 8, message: 'a note' },
  ]) });
  const ledger = fs.readFileSync(path.join(home, 'spend-ledger.jsonl'), 'utf8');
  assert.match(ledger, /"provider":"groq"[^]*"message":"a note"/);
  assert.doesNotMatch(ledger, /secret/);
  assert.equal(runcore.json(['spend', home]).total.amount, 15.5);
});

commandTest('exec stops a program that has spent its budget', onUnix, async (t, runcore) => {
  const { home, exec, id } = await startExec(t, runcore, ['--budget', '1'], listener());
  runcore(['record', home, '--run', id], { input: '{"cost":1.5}' });
  assert.equal((await exec.closed)[0], 143);
  const row = lastRow(runcore, home);
  assert.deepEqual([row.result, row.costUsd], ['over_budget', 1.5]);
});

commandTest('exec does not start a program beyond --max-concurrent', onUnix, async (t, runcore) => {
  const { home, exec } = await startExec(t, runcore, [], listener());
  const another = () => runcore.shell('runcore exec --role agent --max-concurrent 1 -- echo ran', { cwd: home });
  const refused = another();
  assert.deepEqual([refused.status, refused.stdout], [75, '']);
  assert.equal(runcore.json(['runs', home]).length, 1);
  exec.stdin.end();
  await exec.closed;
  assert.equal(another().stdout, 'ran\n');
});

commandTest('the run of a killed exec is recovered, though its program lives on', onUnix, async (t, runcore) => {
  const { home, exec, id } = await startExec(t, runcore, [], listener());
  runcore(['record', home, '--run', id], { input: '{"cost":2}' });
  exec.kill('SIGKILL');
  await until(() => exec.signalCode);
  const recorder = await Recorder.open(home);
  assert.deepEqual(recorder.recovered.map((run) => run.id), [id]);
  const row = lastRow(runcore, home);
  assert.deepEqual([row.result, row.costUsd], ['aborted', 2]);
  await recorder.close();
});

async function record(t, runcore, input, ...flags) {
  const home = scratch(t);
  const recorder = await Recorder.open(home);
  const run = await recorder.begin({ role: 'agent', model: 'usual' });
  const result = runcore(['record', ...flags], { input, env: { RUNCORE_HOME: home, RUNCORE_RUN_ID: run.id } });
  await recorder.close();
  const stored = fs.readFileSync(path.join(home, 'spend-ledger.jsonl'), 'utf8');
  return { ...result, stored, run, rows: stored.split('\n').filter(Boolean).map((line) => JSON.parse(line)) };
}

commandTest("record keeps a response's id, model and usage, and none of its content", async (t, runcore) => {
  const claude = {
    id: 'msg_1', type: 'message', model: 'claude-sonnet-4-5', content: [{ type: 'text', text: 'secret' }],
    usage: { input_tokens: 1000, output_tokens: 100 },
  };
  const { status, rows, stored, run } = await record(t, runcore, lines([
    claude,
    { type: 'message_start', message: { ...claude, id: 'msg_2' } },
    {
      id: 'chatcmpl-1', object: 'chat.completion', model: 'gpt-4o', choices: [{ message: { content: 'secret' } }],
      usage: { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 },
    },
    {
      responseId: 'g1', modelVersion: 'gemini-2.5-flash', candidates: [{ content: 'secret' }],
      usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100, totalTokenCount: 1100 },
    },
    JSON.stringify({ ...claude, id: 'msg_3' }, null, 2),
    { text: 'secret', model: claude.model, usage: claude.usage, key: 'added' },
  ]));
  assert.equal(status, 0);
  assert.deepEqual(rows.map((row) => row.key), ['msg_1', 'msg_2', 'chatcmpl-1', 'g1', 'msg_3', 'added']);
  for (const row of rows) {
    assert.deepEqual([row.runId, row.tokens.input, row.tokens.output], [run.id, 1000, 100]);
    assert.ok(row.cost.amount > 0, row.model);
  }
  assert.doesNotMatch(stored, /secret/);
});

commandTest('record names each line that it cannot use, and stores the others', async (t, runcore) => {
  const input = lines([
    { cost: 1 }, 'not JSON', [1], { cost: -1 }, { type: 'error', message: 'overloaded' }, '{',
    { cost: 2, model: 'own' },
  ]);
  const { status, stderr, rows } = await record(t, runcore, input, '--model', 'given');
  assert.equal(status, 1);
  assert.deepEqual(stderr.match(/line \d+/g), ['line 2', 'line 3', 'line 4', 'line 5', 'line 6']);
  assert.match(stderr, /line 4 .*cost/);
  assert.deepEqual(rows.map((row) => [row.model, row.cost.amount]), [['given', 1], ['own', 2]]);
});

commandTest('record takes a null that a script added to a response for no value', async (t, runcore) => {
  const response = { id: 'one', choices: [], usage: { prompt_tokens: 5, completion_tokens: 0 }, total_cost_usd: 3 };
  const input = lines([{ ...response, key: null, cost: null }, { id: 'two', usage: response.usage, costUsd: 9 }]);
  const { stderr, rows } = await record(t, runcore, input);
  assert.deepEqual(rows.map((row) => [row.key, row.cost.amount]), [['one', 3]]);
  assert.match(stderr, /line 2 .*costUsd/);
});

commandTest('record reads a file as Windows saves it, and refuses UTF-16 by name', async (t, runcore) => {
  const saved = '\ufeff{"cost":1}\r\n\r\n  {"cost":2}';
  const { status, rows } = await record(t, runcore, saved);
  assert.deepEqual([status, rows.map((row) => row.model)], [0, ['usual', 'usual']]);
  const wide = await record(t, runcore, Buffer.from(saved, 'utf16le'));
  assert.deepEqual([wide.status, wide.rows], [2, []]);
  assert.match(wide.stderr, /UTF-16/);
});

commandTest('record says when it has no run, and refuses one that is not known', (t, runcore) => {
  const cwd = scratch(t);
  assert.match(runcore(['record'], { cwd, input: '{"cost":1}' }).stderr, /RUNCORE_RUN_ID is not set/);
  const unknown = runcore(['record', '--run', 'nobody'], { cwd, input: '{"cost":1}' });
  assert.equal(unknown.status, 2);
  assert.match(unknown.stderr, /nobody/);
  assert.equal(runcore.json(['spend'], { cwd }).total.amount, 1);
});

commandTest("the manual's shell agent is recorded", onUnix, (t, runcore) => {
  const [, script] = /^```sh\n([^]*?)^```/m.exec(fs.readFileSync(path.join(ROOT, 'docs', 'command.md'), 'utf8'));
  const { status, stdout, stderr } = runcore.shell(script, { cwd: scratch(t) });
  assert.deepEqual([status, stderr], [0, '']);
  assert.equal(stdout.trim().split('\n').at(-1), /# → (.*)/.exec(script)[1]);
});

commandTest('exec does not start a program that would be stopped at once', onUnix, (t, runcore) => {
  const home = scratch(t);
  const { status, stdout } = runcore(['exec', '--role', 'job', '--home', home, '--budget', '0', '--', 'echo', 'ran']);
  assert.deepEqual([status, stdout, lastRow(runcore, home).result], [75, '', 'over_budget']);
});

commandTest('record warns of a call that no budget can count', onUnix, (t, runcore) => {
  const args = ['exec', '--role', 'job', '--home', scratch(t), '--budget', '5', '--', 'runcore', 'record'];
  const { status, stderr } = runcore(args, { input: lines([{ model: 'unheard-of', tokens: { input: 1 } }]) });
  assert.equal(status, 0);
  assert.match(stderr, /unpriced.*unheard-of/);
});
