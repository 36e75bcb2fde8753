#!/usr/bin/env node
'use strict';
// A throwaway PostgreSQL server on loopback, in a temporary folder: for a first try, the tests and the benchmark.
//
//   npm run postgres                       prints a database's URL, and serves until Ctrl-C
//   node scripts/postgres.js --on-demand   prints the URL of a new database for each line of input, until input ends

const { execFileSync, spawn, spawnSync } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');

const OLDEST_VERSION = 15;
const IS_ROOT = process.getuid?.() === 0;

/** Root's own cache is closed to the user that the server runs as. */
const CACHE = IS_ROOT ? '/var/cache' : (process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'));
const INSTALLED = path.join(CACHE, 'runcore-postgres');

/** Stops a server and removes its folder once its input ends, which it does however this process dies. */
const WATCHDOG = 'trap "" INT TERM HUP; read -r _; kill -QUIT "$1"; sleep 1; rm -rf "$2"';

/** @param {string} folder */
function hasServer(folder) {
  const { stdout } = spawnSync(path.join(folder, 'initdb'), ['--version'], { encoding: 'utf8' });
  return Number(/\) (\d+)/.exec(stdout ?? '')?.[1]) >= OLDEST_VERSION;
}

/** The folder of the server's programs. If there is none, this installs one from conda-forge if it can. */
function findPrograms() {
  const debian = '/usr/lib/postgresql';
  const versions = fs.existsSync(debian) ? fs.readdirSync(debian).sort().reverse() : [];
  const installed = path.join(INSTALLED, 'bin');
  const found = [
    ...(process.env.RUNCORE_POSTGRES_BIN ? [process.env.RUNCORE_POSTGRES_BIN] : []),
    ...versions.map((version) => path.join(debian, version, 'bin')),
    ...(process.env.PATH ?? '').split(path.delimiter),
    installed,
  ].find(hasServer);
  if (found) return found;
  const install = ['create', '-y', '-q', '-p', INSTALLED, '-c', 'conda-forge', `postgresql>=${OLDEST_VERSION}`];
  spawnSync('micromamba', install, { stdio: ['ignore', 2, 2] });
  return hasServer(installed) ? installed : undefined;
}

/** Why the tests that need a server cannot run, if they cannot. In CI that is an error. */
function reasonToSkip() {
  if (process.platform === 'win32') return 'the test server needs a Unix';
  if (findPrograms()) return undefined;
  const reason = `there is no PostgreSQL ${OLDEST_VERSION} or later, and no micromamba to install it`;
  if (process.env.CI) throw new Error(reason);
  console.error(`\n*** THE POSTGRESQL TESTS ARE SKIPPED: ${reason}. ***\n`);
  return reason;
}

/** PostgreSQL refuses to run as root. */
function serverUser() {
  const id = (/** @type {string} */ flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return IS_ROOT ? { uid: id('-u'), gid: id('-g') } : undefined;
}

async function freePort() {
  const listener = net.createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = /** @type {net.AddressInfo} */ (listener.address());
  await once(listener.close(), 'close');
  return port;
}

class Server {
  #programs;
  #user = serverUser();
  #adminPassword = randomBytes(12).toString('hex');
  #databases = 0;
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #process;
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #watchdog;

  /** The password of `runcore`, an ordinary role. */
  password = randomBytes(12).toString('hex');
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-postgres-'));

  /** @param {string} programs @param {number} port */
  constructor(programs, port) {
    this.#programs = programs;
    this.port = port;
  }

  /**
   * Makes and starts a server.
   * @param {{ settings?: Record<string, string>, files?: Record<string, string | Buffer> }} [options]
   *   Lines for its configuration, and files for its data folder, such as `server.crt`.
   */
  static async create({ settings = {}, files = {} } = {}) {
    const programs = findPrograms();
    if (!programs) throw new Error(`install PostgreSQL ${OLDEST_VERSION} or later, or micromamba`);
    const server = new Server(programs, await freePort());
    try {
      server.#initialise(settings, files);
      await server.start();
      server.admin(`CREATE ROLE runcore LOGIN PASSWORD '${server.password}'`);
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  /** @param {string} name @param {string | Buffer} contents */
  #write(name, contents) {
    const file = path.join(this.folder, name);
    fs.writeFileSync(file, contents, { mode: 0o600 });
    if (this.#user) fs.chownSync(file, this.#user.uid, this.#user.gid);
  }

  /** @param {Record<string, string>} settings @param {Record<string, string | Buffer>} files */
  #initialise(settings, files) {
    if (this.#user) fs.chownSync(this.folder, this.#user.uid, this.#user.gid);
    this.#write('password', this.#adminPassword);
    const options = ['-D', 'data', '-U', 'admin', '--pwfile', 'password', '-A', 'scram-sha-256', '-E', 'UTF8'];
    execFileSync(path.join(this.#programs, 'initdb'), [...options, '--no-locale', '--no-sync'], {
      cwd: this.folder,
      stdio: 'pipe',
      ...this.#user,
    });
    const all = { listen_addresses: '127.0.0.1', port: this.port, unix_socket_directories: '', ...settings };
    const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
    fs.appendFileSync(path.join(this.folder, 'data', 'postgresql.conf'), lines.join(''));
    for (const [name, contents] of Object.entries(files)) this.#write(path.join('data', name), contents);
  }

  /** Starts it, also after `halt`, and waits until it takes connections. */
  async start() {
    const logFile = path.join(this.folder, 'log');
    const log = fs.openSync(logFile, 'a');
    const server = spawn(path.join(this.#programs, 'postgres'), ['-D', 'data'], {
      cwd: this.folder,
      stdio: ['ignore', log, log],
      ...this.#user,
    });
    fs.closeSync(log);
    this.#process = server;
    const watchdog = ['-c', WATCHDOG, 'watchdog', `${server.pid}`, this.folder];
    this.#watchdog = spawn('sh', watchdog, { stdio: ['pipe', 'ignore', 'ignore'] });
    const isReady = ['-q', '-h', '127.0.0.1', '-p', String(this.port), '-U', 'admin', '-d', 'postgres'];
    while (spawnSync(path.join(this.#programs, 'pg_isready'), isReady).status !== 0) {
      if (server.exitCode !== null) throw new Error(`the server did not start:\n${fs.readFileSync(logFile, 'utf8')}`);
      await sleep(25);
    }
  }

  /** Stops it and keeps its data. A crash writes nothing more, so that the next start must recover. */
  async halt({ crash = false } = {}) {
    const server = this.#process;
    this.#process = undefined;
    this.#watchdog?.kill('SIGKILL');
    if (server?.kill(crash ? 'SIGQUIT' : 'SIGINT')) await once(server, 'exit');
  }

  /** Stops it and removes its folder. */
  async stop() {
    await this.halt({ crash: true });
    fs.rmSync(this.folder, { recursive: true, force: true, maxRetries: 10 });
  }

  /** Runs SQL, and gives the rows as lines of `|`-separated text. @param {string} url @param {string} sql */
  psql(url, sql) {
    const options = ['-X', '-q', '-A', '-t', '-v', 'ON_ERROR_STOP=1', '-d', url];
    const psql = path.join(this.#programs, 'psql');
    return execFileSync(psql, options, { input: sql, encoding: 'utf8', stdio: 'pipe' }).trim();
  }

  /** The same, as the superuser. @param {string} sql */
  admin(sql, database = 'postgres') {
    return this.psql(`postgres://admin:${this.#adminPassword}@127.0.0.1:${this.port}/${database}`, sql);
  }

  /** SQL that puts a database back as it is now. @param {string} url */
  dump(url) {
    const options = ['--clean', '--if-exists', '-d', url];
    return execFileSync(path.join(this.#programs, 'pg_dump'), options, { encoding: 'utf8', maxBuffer: Infinity });
  }

  /** Makes an empty database that the ordinary role owns, and gives its URL. */
  newDatabase() {
    const name = `records${++this.#databases}`;
    this.admin(`CREATE DATABASE ${name} OWNER runcore`);
    return `postgres://runcore:${this.password}@127.0.0.1:${this.port}/${name}`;
  }
}

async function main() {
  const isOnDemand = process.argv.includes('--on-demand');
  if (isOnDemand && reasonToSkip()) {
    console.log('skip');
    return;
  }
  const server = await Server.create();
  if (isOnDemand) {
    const input = readline.createInterface({ input: process.stdin });
    input.on('line', () => console.log(server.newDatabase()));
    input.on('close', () => server.stop());
    console.log('ready');
  } else {
    console.log(`export RUNCORE_HOME=${server.newDatabase()}`);
    console.error('The server runs until Ctrl-C, which also deletes its data.');
  }
}

if (require.main === module) {
  main().catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
}

module.exports = { Server, reasonToSkip };
