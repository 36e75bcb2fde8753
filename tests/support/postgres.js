'use strict';

const { after, before, test } = require('node:test');
const { Recorder } = require('runcore');
const { Server, reasonToSkip } = require('../../scripts/postgres.js');

/**
 * One server for the tests of a file, and a `test` that gives its body a new database there.
 * @param {() => Parameters<typeof Server.create>[0]} [options]
 */
function withServer(options) {
  const skip = reasonToSkip();
  /** @type {Server} */
  let server;
  before(async () => {
    if (!skip) server = await Server.create(options?.());
  });
  after(() => server?.stop());
  /** @param {string} name @param {(t: import('node:test').TestContext, url: string, server: Server) => unknown} body */
  return (name, body) => test(name, { skip }, async (t) => void await body(t, server.newDatabase(), server));
}

/**
 * A Recorder that is closed with the test.
 * @param {import('node:test').TestContext} t @param {string} home @param {import('runcore').RecorderOptions} [options]
 */
async function open(t, home, options) {
  const recorder = await Recorder.open(home, options);
  t.after(() => recorder.close());
  return recorder;
}

module.exports = { withServer, open };
