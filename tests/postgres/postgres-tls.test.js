'use strict';
// What each sslmode asks of a server.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after } = require('node:test');
const { Recorder } = require('runcore');
const { open, withServer } = require('../support/postgres.js');

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-tls-'));
after(() => fs.rmSync(folder, { recursive: true }));
const file = (name) => path.join(folder, name);

function makeCertificate(name, ...options) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', file(`${name}.key`)];
  const request = ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', file(`${name}.crt`), ...options];
  execFileSync('openssl', request, { stdio: 'pipe' });
}

const test = withServer(() => {
  const authority = ['-CA', file('authority.crt'), '-CAkey', file('authority.key')];
  const signed = [...authority, '-addext', 'basicConstraints=CA:FALSE'];
  makeCertificate('authority');
  makeCertificate('stranger');
  makeCertificate('server', ...signed, '-addext', 'subjectAltName=DNS:localhost');
  makeCertificate('runcore', ...signed);
  const names = ['server.crt', 'server.key', 'authority.crt'];
  const files = Object.fromEntries(names.map((name) => [name, fs.readFileSync(file(name))]));
  const access = 'hostssl by_certificate all 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256\n';
  return { settings: { ssl: 'on', ssl_ca_file: 'authority.crt' }, files: { ...files, 'pg_hba.conf': access } };
});

const rootedIn = (name) => `sslrootcert=${encodeURIComponent(file(`${name}.crt`))}`;
const byName = (url) => url.replace('127.0.0.1', 'localhost');

test('a server that takes only TLS is reached in every mode that it satisfies', async (t, url) => {
  const homes = [
    url,
    `${url}?sslmode=require&channel_binding=require`,
    `${url}?sslmode=verify-ca&${rootedIn('authority')}`,
    `${byName(url)}?sslmode=verify-full&${rootedIn('authority')}`,
    `${byName(url)}?sslmode=verify-full&${rootedIn('server')}`,
  ];
  for (const [index, home] of homes.entries()) {
    assert.equal((await (await open(t, home)).begin({ role: 'qa' })).number, index + 1);
  }
});

test('a server that does not satisfy the mode is refused', async (t, url) => {
  for (const [home, message] of [
    [`${url}?sslmode=disable`, /no encryption/],
    [`${url}?sslmode=require&${rootedIn('stranger')}`, /UnknownIssuer/],
    [`${url}?sslmode=verify-ca&${rootedIn('stranger')}`, /UnknownIssuer/],
    [`${url}?sslmode=verify-full&${rootedIn('authority')}`, /not valid for name/],
    [`${byName(url)}?sslmode=verify-full`, /UnknownIssuer/],
    [`${url}?sslmode=verify-ca&${rootedIn('absent')}`, /sslrootcert: cannot use/],
  ]) {
    await assert.rejects(Recorder.open(home), { message });
  }
});

test('a client certificate can stand for a password', async (t, url, server) => {
  server.admin('CREATE DATABASE by_certificate OWNER runcore');
  const home = `postgres://runcore@127.0.0.1:${server.port}/by_certificate`;
  await assert.rejects(Recorder.open(home), { message: /certificate/ });
  const recorder = await open(t, `${home}?sslcert=${file('runcore.crt')}&sslkey=${file('runcore.key')}`);
  assert.deepEqual(await recorder.registry.list(), []);
});
