'use strict';
// A small MCP server over stdio, built on runcore/amicus. Its one run ends at the second look.
// With the argument `register` it keeps its own zod entries, as amicus does. Otherwise it lists SPEND_TOOL by hand.

const { McpServer } = require('@modelcontextprotocol/sdk/server/mcp.js');
const { StdioServerTransport } = require('@modelcontextprotocol/sdk/server/stdio.js');
const { CallToolRequestSchema, ListToolsRequestSchema } = require('@modelcontextprotocol/sdk/types.js');
const amicus = require('runcore/amicus');
const { z } = require('zod');

const mcp = new McpServer({ name: 'spend', version: '1' }, { capabilities: { logging: {} } });
const { server } = mcp;

let looks = 0;
function statusFn() {
  const status = { type: 'wave', status: looks++ ? 'complete' : 'running', exitCode: 0 };
  return { content: [{ type: 'text', text: JSON.stringify(status) }] };
}
const notify = (payload) => server.sendLoggingMessage(payload);
const spend = (input) => amicus.amicus_spend(input, process.cwd());
const wait = (input) => amicus.runWait(input, process.cwd(), { statusFn, pollIntervalMs: 5, notify });

if (process.argv[2] === 'register') {
  const inputSchema = { since: z.string().optional(), groupBy: z.enum(amicus.GROUP_DIMS).optional() };
  mcp.registerTool('amicus_spend', { inputSchema }, spend);
  mcp.registerTool('amicus_wait', { inputSchema: { taskId: z.string() } }, wait);
} else {
  server.registerCapabilities({ tools: {} });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [amicus.SPEND_TOOL] }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    return params.name === amicus.SPEND_TOOL.name ? spend(params.arguments) : wait(params.arguments);
  });
}
amicus.requestMcpNotify('w1');
mcp.connect(new StdioServerTransport());
