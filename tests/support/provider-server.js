'use strict';
// A stand-in for Anthropic and OpenAI on loopback. It keeps a bill of its own, in whole nano-dollars.

const { once } = require('node:events');
const http = require('node:http');

/** The providers' published prices, in nano-dollars for a token. */
const PRICES = {
  'claude-sonnet-4-5': { fresh: 3000, cacheRead: 300, write5m: 3750, write1h: 6000, output: 15_000, searches: 1e7 },
  'gpt-5': { fresh: 1250, cacheRead: 125, output: 10_000, reasoning: 10_000 },
};
const NOTHING = { fresh: 0, cacheRead: 0, write5m: 0, write1h: 0, output: 0, reasoning: 0, searches: 0 };

function anthropic({ id, model, used }) {
  const usage = {
    input_tokens: used.fresh,
    cache_read_input_tokens: used.cacheRead,
    cache_creation_input_tokens: used.write5m + used.write1h,
    cache_creation: { ephemeral_5m_input_tokens: used.write5m, ephemeral_1h_input_tokens: used.write1h },
    server_tool_use: { web_search_requests: used.searches, web_fetch_requests: 0 },
    output_tokens: used.output,
    service_tier: 'standard',
  };
  const message = { id, type: 'message', role: 'assistant', model, stop_reason: 'end_turn', stop_sequence: null };
  const start = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  return {
    whole: { ...message, content: [{ type: 'text', text: 'Done.' }], usage },
    events: [
      { type: 'message_start', message: start },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Done.' } },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: used.output } },
      { type: 'message_stop' },
    ],
  };
}

/** OpenAI's two APIs differ only in their words for the input and the output. */
function openAiUsage(used, input, output) {
  return {
    [`${input}_tokens`]: used.fresh + used.cacheRead,
    [`${input}_tokens_details`]: { cached_tokens: used.cacheRead },
    [`${output}_tokens`]: used.output + used.reasoning,
    [`${output}_tokens_details`]: { reasoning_tokens: used.reasoning },
    total_tokens: used.fresh + used.cacheRead + used.output + used.reasoning,
  };
}

function chat({ id, model, used }) {
  const usage = openAiUsage(used, 'prompt', 'completion');
  const message = { role: 'assistant', content: 'Done.' };
  const chunk = { id, model, created: 1, object: 'chat.completion.chunk' };
  return {
    whole: { id, model, created: 1, choices: [{ index: 0, message, finish_reason: 'stop' }], usage },
    events: [
      { ...chunk, choices: [{ index: 0, delta: message, finish_reason: 'stop' }], usage: null },
      { ...chunk, choices: [], usage },
    ],
  };
}

function responses({ id, model, used }) {
  const usage = openAiUsage(used, 'input', 'output');
  const content = [{ type: 'output_text', text: 'Done.', annotations: [] }];
  const output = [{ type: 'message', id: `${id}-0`, role: 'assistant', status: 'completed', content }];
  const whole = { id, model, object: 'response', created_at: 1, status: 'completed', output, usage };
  return {
    whole,
    events: [
      { type: 'response.created', response: { ...whole, status: 'in_progress', output: [], usage: null } },
      { type: 'response.completed', response: whole },
    ],
  };
}

const APIS = { '/v1/messages': anthropic, '/v1/chat/completions': chat, '/v1/responses': responses };

/** Starts the server. `next(used)` says what the next call uses; with `stalls`, its stream stops halfway. */
async function startProvider(t) {
  const bill = { nanos: 0, tokens: 0, calls: 0 };
  let planned = {};
  const server = http.createServer(async (request, response) => {
    const { model, stream } = JSON.parse(Buffer.concat(await request.toArray()));
    const { stalls, ...counts } = planned;
    const used = { ...NOTHING, ...counts };
    const { whole, events } = APIS[request.url]({ id: `call-${++bill.calls}`, model, used });
    for (const [kind, count] of Object.entries(stalls ? { ...counts, output: 1 } : counts)) {
      bill.nanos += count * PRICES[model][kind];
      if (kind !== 'searches') bill.tokens += count;
    }
    response.setHeader('content-type', stream ? 'text/event-stream' : 'application/json');
    if (!stream) return void response.end(JSON.stringify(whole));
    for (const event of stalls ? events.slice(0, 3) : events) {
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    }
    if (!stalls) response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, bill, next: (used) => { planned = used; } };
}

module.exports = { startProvider };
