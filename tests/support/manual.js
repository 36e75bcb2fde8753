'use strict';
// What it takes to run the examples of the manual as a reader would.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { ROOT, scratch } = require('./index.js');
const { startProvider } = require('./provider-server.js');

/** @param {string} page */
const readPage = (page) => fs.readFileSync(path.join(ROOT, page), 'utf8');

/** @param {string} markdown @param {string} language */
function codeBlocks(markdown, language) {
  const fenced = new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm');
  return [...markdown.matchAll(fenced)].map(([, code]) => code);
}

/** A project with runcore and Anthropic's SDK in it. The SDK talks to a stand-in, where each call costs $0.09.
 * @param {import('node:test').TestContext} t */
async function startProject(t) {
  const folder = scratch(t);
  const modules = path.join(folder, 'node_modules');
  fs.mkdirSync(modules);
  fs.symlinkSync(ROOT, path.join(modules, 'runcore'), 'junction');
  fs.symlinkSync(path.join(ROOT, 'node_modules', '@anthropic-ai'), path.join(modules, '@anthropic-ai'), 'junction');

  const provider = await startProvider(t);
  provider.next({ fresh: 25_000, output: 1000 });
  // The examples must reach neither the account nor the records of whoever runs the tests.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(ANTHROPIC_|RUNCORE_HOME$|COLUMNS$)/.test(name));
  /** @type {NodeJS.ProcessEnv} */
  const env = { ...Object.fromEntries(inherited), ANTHROPIC_BASE_URL: provider.url, ANTHROPIC_API_KEY: 'unused' };

  /** @param {string[]} args */
  async function node(args) {
    const child = spawn(process.execPath, args, { cwd: folder, env, timeout: 60_000 });
    const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { status, stdout, stderr };
  }
  return { folder, env, node };
}

module.exports = { codeBlocks, readPage, startProject };
