'use strict';
// Follows the guide from top to bottom: its programs are saved, and its sessions must print what the page shows.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { Server, reasonToSkip } = require('../../scripts/postgres.js');
const { COMMAND } = require('../support');
const { codeBlocks, readPage, startProject } = require('../support/manual.js');

/** Hides what differs from one run to the next: times, ids, addresses, sizes and the widths of columns.
 * @param {string} output */
function withoutVariation(output) {
  return output
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g, 'TIME')
    .replace(/\b[0-9a-f]{8}(-[0-9a-f-]{27})?\b/g, 'ID')
    .replace(/\b[\d.]+(ms|s|m)\b/g, 'SPAN')
    .replace(/^host .*/gm, 'HOST')
    .replace(/postgres:\S+/g, 'URL')
    .replace(/[\d.]+ kB/g, 'SIZE')
    .replace(/ +/g, ' ');
}

/** @param {Awaited<ReturnType<typeof startProject>>} project @param {string} text @param {string} [url] */
async function follow(project, text, url) {
  for (const code of codeBlocks(text, 'js')) {
    const name = code.slice('// '.length, code.indexOf('\n'));
    fs.writeFileSync(path.join(project.folder, name), code);
  }
  const sessions = codeBlocks(text, 'console').join('');
  for (const [, line, shown] of sessions.matchAll(/^\$ (.*)\n((?:[^$].*\n|\n)*)/gm)) {
    if (line.startsWith('export RUNCORE_HOME=')) {
      project.env.RUNCORE_HOME = url;
      continue;
    }
    const words = line.split(' ').map((word) => (word === '$RUNCORE_HOME' ? String(url) : word));
    const args = words[0] === 'npx' ? [COMMAND, ...words.slice(2)] : words.slice(1);
    const { status, stdout, stderr } = await project.node(args);
    assert.equal(status === 0, line !== 'node crash.mjs', `${line}: ${stderr}`);
    assert.equal(withoutVariation(stdout), withoutVariation(shown), `${line} printed:\n${stdout}`);
  }
}

test('the guide can be followed', async (t) => {
  const [onFolder, onDatabase] = readPage('docs/guide.md').split(/^## .*PostgreSQL$/m);
  const project = await startProject(t);
  await follow(project, onFolder);
  assert.ok(fs.existsSync(path.join(project.folder, 'report.html')));

  await t.test('on to PostgreSQL', { skip: reasonToSkip() }, async (step) => {
    const server = await Server.create();
    step.after(() => server.stop());
    await follow(project, onDatabase, server.newDatabase());
  });
});
