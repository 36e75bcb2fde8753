'use strict';
// What can stand between a client and a test's PostgreSQL server. The client must not use TLS.

const { once } = require('node:events');
const net = require('node:net');
const { after } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

/** The message that ends each request of the extended protocol. */
const SYNC = Buffer.from('S\0\0\0\x04', 'latin1');

/** They are closed after all of a file's tests, since closing a Recorder may need one. @type {(() => void)[]} */
const closers = [];
after(() => closers.forEach((close) => close()));

/** @param {(client: net.Socket) => void} serve */
async function listen(serve) {
  const clients = new Set();
  const listener = net.createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on('error', () => {});
    client.on('close', () => clients.delete(client));
    serve(client);
  });
  const cutAll = () => clients.forEach((client) => client.destroy());
  closers.push(() => listener.close(), cutAll);
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return { port: /** @type {net.AddressInfo} */ (listener.address()).port, cutAll };
}

/**
 * Where a connection is cut, around the first request that has some text in it:
 * - `before`: the server gets none of it;
 * - `midway`: it gets that request, but none that was sent along with it, such as a COMMIT;
 * - `after`: it gets them all, and its answer is lost;
 * - `late`: the client is cut off, and the server gets the requests only once the client has given them up.
 * @typedef {'before' | 'midway' | 'after' | 'late'} Moment
 */

/** A proxy in front of a database. @param {string} url */
async function proxyTo(url) {
  const target = new URL(url);
  /** @type {{ text: string, moment: Moment, done: () => void } | undefined} */
  let trap;
  /** @type {'open' | 'refusing' | 'silent'} */
  let state = 'open';

  const { port, cutAll } = await listen((client) => {
    if (state === 'refusing') {
      client.destroy();
      return;
    }
    const server = net.connect({ host: '127.0.0.1', port: Number(target.port), noDelay: true }).on('error', () => {});
    /** @type {Buffer[] | undefined} */
    let trapped;
    server.on('data', (bytes) => {
      if (!trapped && state !== 'silent') client.write(bytes);
    });
    server.on('close', () => client.destroy());
    client.on('close', () => {
      if (!trapped) server.destroy();
    });
    client.on('data', (bytes) => {
      if (trapped) {
        trapped.push(bytes);
      } else if (trap && bytes.includes(trap.text)) {
        const { text, moment, done } = trap;
        const caught = [bytes];
        trap = undefined;
        trapped = caught;
        // The requests that go along with it may come in pieces.
        setTimeout(() => cut(client, server, Buffer.concat(caught), text, moment).then(done), 30);
      } else if (state !== 'silent') {
        server.write(bytes);
      }
    });
  });

  const through = new URL(url);
  through.port = String(port);
  through.searchParams.set('sslmode', 'disable');
  return {
    url: through.href,
    /** Gives a promise that is fulfilled once it has happened. @param {Moment} moment @param {string} text */
    cutAt: (moment, text) => new Promise((done) => { trap = { text, moment, done: () => done(undefined) }; }),
    /** Cuts every connection, and refuses new ones. */
    cutOff() {
      state = 'refusing';
      cutAll();
    },
    /** Keeps the connections, and passes nothing on. */
    fallSilent() {
      state = 'silent';
    },
    mend() {
      state = 'open';
    },
  };
}

/**
 * @param {net.Socket} client @param {net.Socket} server @param {Buffer} requests
 * @param {string} text @param {Moment} moment
 */
async function cut(client, server, requests, text, moment) {
  if (moment === 'late') {
    client.destroy();
    await sleep(300);
  }
  if (moment !== 'before') {
    const end = moment === 'midway' ? requests.indexOf(SYNC, requests.indexOf(text)) + SYNC.length : requests.length;
    server.write(requests.subarray(0, end));
    await sleep(100);
  }
  client.destroy();
  server.destroy();
}

/** @param {string} type @param {string} body */
function message(type, body) {
  const bytes = Buffer.from(`${type}\0\0\0\0${body}`, 'latin1');
  bytes.writeInt32BE(bytes.length - 1, 1);
  return bytes;
}

/** A mock of a pooler in transaction mode, which serves every client from the same session. It gives its URL. */
async function sharedSessionPooler() {
  const ready = message('Z', 'I');
  const column = message('T', `\0\x01pid\0${'\0'.repeat(9)}\x17${'\0'.repeat(8)}`);
  const sessionId = Buffer.concat([column, message('D', '\0\x01\0\0\0\x017'), message('C', 'SELECT 1\0'), ready]);
  const { port } = await listen((client) => {
    client.once('data', () => {
      client.write(Buffer.concat([message('R', '\0\0\0\0'), ready]));
      client.on('data', () => client.write(sessionId));
    });
  });
  return `postgres://somebody@127.0.0.1:${port}/records?sslmode=disable`;
}

module.exports = { proxyTo, sharedSessionPooler };
