'use strict';
// What a provider's usage object is recorded as.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Ledger } = require('runcore');
const { ROOT, scratch, lines } = require('../support');

const ts = '2026-11-20T12:00:00Z';
const SONNET = 'claude-sonnet-4-5';
const plain = { input_tokens: 1000, output_tokens: 100 };

/** The five counts and the amount of a row, as a rollup with the same options gives them. */
async function recorded(t, row, options) {
  const ledger = new Ledger(path.join(scratch(t), 'spend-ledger.jsonl'), options);
  ledger.append({ ts, ...row });
  const { total, skipped } = await ledger.rollup();
  assert.equal(skipped.count, 0);
  return [Object.values(total.tokens), total.unpricedCalls ? null : total.amount];
}
const amountOf = async (t, row, options) => (await recorded(t, row, options))[1];

test('the billed cases pass', () => {
  const runner = path.join(__dirname, '..', 'contracts', 'check-usage.cjs');
  const { status, stdout } = spawnSync(process.execPath, [runner, ROOT], { encoding: 'utf8' });
  assert.equal(status, 0, stdout);
});

test('each shape gives counts that do not overlap', async (t) => {
  const expected = [100, 20, 30, 400, 0];
  const thinking = { output_tokens: 50, output_tokens_details: { thinking_tokens: 30 } };
  const reasoning = { output_tokens: 50, output_token_details: { reasoning: 30 } };
  for (const usage of [
    { promptTokenCount: 500, cachedContentTokenCount: 400, candidatesTokenCount: 20, thoughtsTokenCount: 30 },
    { input_tokens: 100, cache_read_input_tokens: 400, ...thinking },
    { inputTokens: 500, cachedInputTokens: 400, outputTokens: 50, reasoningTokens: 30, totalTokens: 550 },
    { inputTokens: 500, cachedInputTokens: 400, outputTokens: 20, reasoningTokens: 30, totalTokens: 550 },
    { inputTokens: 100, cacheReadInputTokens: 400, outputTokens: 20, totalTokens: 550 },
    { prompt_tokens: 500, prompt_cache_hit_tokens: 400, completion_tokens: 20, total_tokens: 550 },
    { prompt_tokens: 100, cached_tokens: 400, completion_tokens: 20, reasoning_tokens: 30 },
    { input_tokens: 500, cached_input_tokens: 400, output_tokens: 50, reasoning_output_tokens: 30 },
    { input_tokens: 500, input_token_details: { cache_read: 400 }, ...reasoning },
  ]) {
    assert.deepEqual(await recorded(t, { model: 'our-own', usage }), [expected, null], JSON.stringify(usage));
  }
  const embedding = { model: 'text-embedding-3-small', provider: 'openai', usage: { prompt_tokens: 1e6 } };
  assert.deepEqual(await recorded(t, embedding), [[1e6, 0, 0, 0, 0], 0.02]);
});

test("the amount is the cost, else the provider's bill, else by the caller's prices, else by the list", async (t) => {
  const options = { prices: { [SONNET]: { input: 1e-3, output: 1e-3 } } };
  const billed = { ...plain, cost: 0.5 };
  assert.equal(await amountOf(t, { model: SONNET, usage: billed, cost: 2 }, options), 2);
  assert.equal(await amountOf(t, { model: SONNET, usage: billed }, options), 0.5);
  assert.equal(await amountOf(t, { model: SONNET, usage: plain }, options), 1.1);
  assert.equal(await amountOf(t, { model: SONNET, usage: plain }), 0.0045);
  assert.equal(await amountOf(t, { usage: { ...plain, cost_in_usd_ticks: 25e8 } }), 0.25);
  const ownKey = { ...billed, is_byok: true, cost_details: { upstream_inference_cost: 10 } };
  assert.equal(await amountOf(t, { usage: ownKey }), 10.5);
});

test('a row with its own tokens only keeps its usage', async (t) => {
  for (const usage of [plain, { words: 12 }]) {
    assert.deepEqual(await recorded(t, { model: SONNET, tokens: { input: 7 }, usage }), [[7, 0, 0, 0, 0], null]);
  }
});

test('the list goes by the provider, the form of the name, the tier and the time', async (t) => {
  assert.equal(await amountOf(t, { model: `anthropic/${SONNET}`, usage: plain }), 0.0045);
  assert.equal(await amountOf(t, { model: `global.anthropic.${SONNET}-20250929-v1:0`, usage: plain }), 0.0045);
  assert.equal(await amountOf(t, { model: SONNET, provider: 'our-own-cluster', usage: plain }), null);
  assert.equal(await amountOf(t, { model: SONNET, usage: { ...plain, service_tier: 'batch' } }), 0.00225);
  assert.equal(await amountOf(t, { model: 'gpt-5', serviceTier: 'flex', usage: plain }), 0.001125);
  assert.equal(await amountOf(t, { model: 'o3', usage: plain }), 0.0028);
  assert.equal(await amountOf(t, { model: 'o3', usage: plain, ts: '2025-05-01T00:00:00Z' }), 0.014);
});

test('a billable part that the price does not cover leaves the call unpriced, then and later', async (t) => {
  const price = { input: 1e-3, output: 1e-3, cacheWrite: 2e-3 };
  const searched = { ...plain, server_tool_use: { web_search_requests: 2 } };
  const cachedLong = { ...plain, cache_creation_input_tokens: 10, cache_creation: { ephemeral_1h_input_tokens: 10 } };
  const cases = [[searched, { webSearch: 0.5 }, 2.1], [cachedLong, { cacheWrite1h: 4e-3 }, 1.14]];
  for (const [usage, more, amount] of cases) {
    assert.equal(await amountOf(t, { model: SONNET, usage }, { prices: { [SONNET]: price } }), null);
    assert.equal(await amountOf(t, { model: SONNET, usage }, { prices: { [SONNET]: { ...price, ...more } } }), amount);
  }
  assert.equal(await amountOf(t, { model: 'deepseek-chat', usage: searched }), null);
  assert.equal(await amountOf(t, { model: SONNET, usage: { inputTokens: 1000, outputTokens: NaN } }), null);
});

test('priceList takes the place of the built-in list', async (t) => {
  const model = (id, prices) => ({ id, match: { equals: id }, prices });
  const models = [model('acme-1', { input_mtok: 2, output_mtok: 10 }), model('acme-2', { input_mtok: 2 })];
  const list = [{ id: 'acme', name: 'Acme', api_pattern: 'acme', model_match: { starts_with: 'acme' }, models }];
  for (const priceList of [list, `\ufeff${JSON.stringify(list, null, 2)}\r\n`]) {
    assert.equal(await amountOf(t, { model: 'acme-1', usage: plain }, { priceList }), 0.003);
    assert.equal(await amountOf(t, { model: 'acme-2', usage: plain }, { priceList }), null);
    assert.equal(await amountOf(t, { model: SONNET, usage: plain }, { priceList }), null);
  }
  for (const priceList of ['{', [{ id: 5 }], 7]) {
    assert.throws(() => new Ledger('unused.jsonl', { priceList }), { code: 'invalid-argument', message: /priceList/ });
  }
});

test('a stored usage with no tokens is read as it would be on append', async () => {
  const bytes = Buffer.from(lines([{ ts, model: SONNET, tokens: null, cost: { amount: null }, usage: plain }]));
  const [call] = (await Ledger.fromBytes(bytes).calls()).calls;
  assert.deepEqual([call.tokens.input, call.cost.amount, call.usage], [1000, 0.0045, plain]);
});

test('a wrong usage is refused by name, and nothing is written', (t) => {
  const file = path.join(scratch(t), 'spend-ledger.jsonl');
  for (const [usage, message] of [
    [{}, /row\.usage: expected the usage of/],
    [12, /row\.usage/],
    [{ id: 'msg_1', usage: plain }, /row\.usage/],
    [{ output_tokens: 15 }, /row\.usage/],
    [{ input_tokens: NaN, output_tokens: 1 }, /input_tokens/],
    [{ ...plain, cache_read_input_tokens: '12' }, /usage\.cache_read_input_tokens/],
    [{ prompt_tokens: 5, prompt_tokens_details: { cached_tokens: -1 } }, /prompt_tokens_details\.cached_tokens/],
    [{ ...plain, cost: -1 }, /usage\.cost/],
  ]) {
    assert.throws(() => new Ledger(file).append({ model: SONNET, usage }), { code: 'invalid-argument', message });
  }
  assert.equal(fs.existsSync(file), false);
});

test('what Anthropic bills beyond its totals is counted, or leaves the call unpriced', async (t) => {
  const withStep = (type) => {
    const iterations = [{ type, input_tokens: 9000, output_tokens: 900 }, { type: 'message', ...plain }];
    return recorded(t, { model: SONNET, usage: { ...plain, iterations } });
  };
  assert.deepEqual(await withStep('compaction'), [[10_000, 1000, 0, 0, 0], 0.045]);
  assert.deepEqual(await withStep('advisor_message'), [[1000, 100, 0, 0, 0], null]);
  const atSpeed = (speed) => amountOf(t, { model: SONNET, usage: { ...plain, service_tier: 'standard', speed } });
  assert.deepEqual([await atSpeed('standard'), await atSpeed('fast')], [0.0045, null]);
});
