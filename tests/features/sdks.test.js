'use strict';
// The providers' real SDKs against a mock server: what is recorded must be what the server billed.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { createAnthropic } = require('@ai-sdk/anthropic');
const { createOpenAI } = require('@ai-sdk/openai');
const { Anthropic } = require('@anthropic-ai/sdk');
const { generateText, streamText } = require('ai');
const { OpenAI } = require('openai');
const { Recorder } = require('runcore');
const { scratch, child } = require('../support');
const { startProvider } = require('../support/provider-server.js');

const CLAUDE = 'claude-sonnet-4-5';
const messages = [{ role: 'user', content: 'Go.' }];
const apiKey = 'unused';

async function assertAgreement(recorder, { nanos, tokens, calls }) {
  const { total } = await recorder.ledger.rollup();
  const [row] = (await recorder.history.rows()).rows;
  assert.deepEqual([total.amount, total.calls, total.unpricedCalls], [nanos / 1e9, calls, 0]);
  assert.deepEqual([row.costUsd, row.tokens], [nanos / 1e9, tokens]);
  return total.tokens;
}

/** Runs `work` as one run, and gives the ledger's counts once ledger, history and bill are seen to agree. */
async function billed(t, work) {
  const provider = await startProvider(t);
  const recorder = await Recorder.open(scratch(t));
  const run = await recorder.begin({ role: 'qa' });
  await work(provider, run);
  await run.end({ state: 'succeeded' });
  const tokens = await assertAgreement(recorder, provider.bill);
  await recorder.close();
  return tokens;
}

test("Anthropic's SDK: cache writes of both lifetimes, web searches and a stream", async (t) => {
  const tokens = await billed(t, async ({ url, next }, run) => {
    const client = new Anthropic({ baseURL: url, apiKey });
    const record = ({ model, usage, id }) => run.spend({ model, usage, key: id });
    next({ fresh: 1201, write5m: 20_000, write1h: 7003, output: 811, searches: 2 });
    record(await client.messages.create({ model: CLAUDE, max_tokens: 1024, messages }));
    next({ fresh: 37, cacheRead: 27_003, output: 433 });
    const stream = client.messages.stream({ model: CLAUDE, max_tokens: 1024, messages });
    await stream.on('streamEvent', (_event, snapshot) => record(snapshot)).done();
  });
  assert.deepEqual(tokens, { input: 1238, output: 1244, reasoning: 0, cacheRead: 27_003, cacheWrite: 27_003 });
});

test("OpenAI's SDK: Chat and Responses, whole and streamed, with caching and reasoning", async (t) => {
  const tokens = await billed(t, async ({ url, next }, run) => {
    const client = new OpenAI({ baseURL: `${url}/v1`, apiKey });
    const record = ({ model, usage, id }) => run.spend({ model, usage, key: id });
    next({ fresh: 2001, cacheRead: 28_000, output: 503, reasoning: 2500 });
    record(await client.chat.completions.create({ model: 'gpt-5', messages }));
    record(await client.responses.create({ model: 'gpt-5', input: 'Go.' }));
    const streamed = { model: 'gpt-5', stream: true };
    const request = { ...streamed, messages, stream_options: { include_usage: true } };
    for await (const chunk of await client.chat.completions.create(request)) record(chunk);
    for await (const { response } of await client.responses.create({ ...streamed, input: 'Go.' })) record(response);
  });
  assert.deepEqual(tokens, { input: 8004, output: 2012, reasoning: 10_000, cacheRead: 112_000, cacheWrite: 0 });
});

test('the ai SDK: both providers, whole and streamed', async (t) => {
  await billed(t, async ({ url, next }, run) => {
    const settings = { baseURL: `${url}/v1`, apiKey };
    const openai = createOpenAI(settings);
    for (const [model, used] of [
      [createAnthropic(settings)(CLAUDE), { fresh: 1201, cacheRead: 5000, write5m: 300, write1h: 7003, output: 811 }],
      [openai.chat('gpt-5'), { fresh: 2001, cacheRead: 28_000, output: 503, reasoning: 2500 }],
      [openai.responses('gpt-5'), { fresh: 77, cacheRead: 1024, output: 9, reasoning: 64 }],
    ]) {
      next(used);
      const call = { model: model.modelId, provider: model.provider };
      run.spend({ ...call, usage: (await generateText({ model, messages })).usage });
      run.spend({ ...call, usage: await streamText({ model, messages }).usage });
    }
  });
});

test('a process that is killed halfway through a stream keeps its cost so far', async (t) => {
  const { url, next, bill } = await startProvider(t);
  const home = scratch(t);
  next({ fresh: 1201, write5m: 20_000, output: 811, stalls: true });
  await child(t, async (folder, baseURL, request) => {
    const run = await (await require('runcore').Recorder.open(folder)).begin({ role: 'qa' });
    const client = new (require('@anthropic-ai/sdk').Anthropic)({ baseURL, apiKey: 'unused' });
    const stream = client.messages.stream(request);
    stream.on('streamEvent', (_event, { model, usage, id }) => run.spend({ model, usage, key: id }));
    await stream.on('text', () => process.kill(process.pid, 'SIGKILL')).done();
  }, home, url, { model: CLAUDE, max_tokens: 1024, messages }).closed;
  const recorder = await Recorder.open(home);
  assert.equal((await assertAgreement(recorder, bill)).output, 1);
  await recorder.close();
});
