'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
const { LoggingMessageNotificationSchema } = require('@modelcontextprotocol/sdk/types.js');
const amicus = require('runcore/amicus');
const { scratch } = require('../support');

async function connect(t, mode) {
  const dir = scratch(t);
  const usage = { tokens: { input: 3 }, cost: { amount: 0.25, source: 'reported' } };
  amicus.appendSpend({ model: 'm', tag: 'nightly', usage }, { dir });
  const client = new Client({ name: 'test', version: '1' });
  const args = [require.resolve('../support/mcp-server.js'), mode];
  const env = { ...process.env, AMICUS_CONFIG_DIR: dir };
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  t.after(() => client.close());
  return client;
}

for (const mode of ['register', 'list']) {
  test(`a real MCP client calls the spend tool, and is told once that a run ended (${mode})`, async (t) => {
    const client = await connect(t, mode);
    const notified = [];
    client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => void notified.push(params));
    const call = async (name, input) => {
      const { content, isError } = await client.callTool({ name, arguments: input });
      return { isError, doc: JSON.parse(content[0].text) };
    };

    const [tool] = (await client.listTools()).tools;
    assert.deepEqual(tool.inputSchema.properties.groupBy.enum, amicus.GROUP_DIMS);
    if (mode === 'list') assert.deepEqual(tool, amicus.SPEND_TOOL);
    const { doc } = await call('amicus_spend', { since: '7d', groupBy: 'tag' });
    assert.deepEqual([doc.total.amount, doc.groups[0].key], [0.25, 'nightly']);
    const refused = await call('amicus_spend', { since: 'last week' });
    assert.deepEqual([refused.isError, refused.doc.error.message], [true, "invalid since 'last week'"]);

    for (let i = 0; i < 2; i++) assert.equal((await call('amicus_wait', { taskId: 'w1' })).doc.status, 'complete');
    await client.ping();
    const data = { event: 'wave-terminal', id: 'w1', status: 'complete', exitCode: 0 };
    assert.deepEqual(notified, [{ level: 'info', logger: 'amicus', data }]);
  });
}

test('configure refuses a hook that it does not know', () => {
  assert.throws(() => amicus.configure({ configDir: () => '.' }), { message: /configDir.*getConfigDir/ });
});
