'use strict';
// The npm tarball, outside the checkout. The installs that compile are in slow/packages.test.js.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { version } = require('../../package.json');
const { ROOT, child, scratch, until } = require('../support');
const { assertMainJob, projectWith, userEnvironment } = require('../support/packages.js');
const { run } = require('../support/tools.js');

const ENTRIES = ['runcore', 'runcore/tumwater', 'runcore/amicus', 'runcore/dsh'];

/** An environment whose PATH has only Node and npm. */
function withoutRust(t) {
  const bin = scratch(t);
  fs.symlinkSync(process.execPath, path.join(bin, 'node'));
  fs.symlinkSync(run('sh', ['-c', 'command -v npm']).trim(), path.join(bin, 'npm'));
  return { ...userEnvironment(), PATH: bin };
}

const onUnix = { skip: process.platform === 'win32' && 'npm is a shell script there' };

test('the tarball', onUnix, async (t) => {
  const folder = scratch(t), env = withoutRust(t);
  const [{ filename }] = JSON.parse(run('npm', ['pack', '--json', '--ignore-scripts', '--pack-destination', folder], { cwd: ROOT, env: userEnvironment() }));
  const cwd = projectWith(t, path.join(folder, filename), env, '--offline');

  await t.test('does the main job with no Rust on the PATH', () => assertMainJob(cwd, env));

  await t.test('can be installed from the folder that it unpacks to', (t) => {
    run('tar', ['-xzf', filename], { cwd: folder });
    assertMainJob(projectWith(t, path.join(folder, 'package'), userEnvironment(), '--offline'), env);
  });

  await t.test('brings its licence and no other package', () => {
    assert.deepEqual(fs.readdirSync(path.join(cwd, 'node_modules')).filter((name) => !name.startsWith('.')), ['runcore']);
    assert.ok(fs.existsSync(path.join(cwd, 'node_modules', 'runcore', 'LICENSE')));
  });

  await t.test('gives `import` the same names as `require`', () => {
    for (const entry of ENTRIES) {
      const script = `import('${entry}').then((all) => console.log(JSON.stringify(Object.keys(all))))`;
      const imported = JSON.parse(run(process.execPath, ['-e', script], { cwd, env }));
      assert.deepEqual(Object.keys(require(entry)).filter((name) => !imported.includes(name)), []);
    }
  });

  const source = `${ENTRIES.map((entry, i) => `export { ${Object.keys(require(entry)).map((name) => `${name} as ${name}${i}`)} } from '${entry}';`).join('\n')}
    import { History, type Row } from 'runcore';
    export const rows: Promise<{ rows: Row[] }> = new History('log').rows({ last: 1 });
    // @ts-expect-error
    new History('log').rows({ last: 'one' });`;
  for (const [resolution, module, ...files] of [['node16', 'node16', 'use.cts', 'use.mts'], ['bundler', 'esnext', 'use.ts']]) {
    await t.test(`has types for every name under ${resolution} resolution`, () => {
      for (const file of files) fs.writeFileSync(path.join(cwd, file), source);
      const flags = ['--noEmit', '--strict', '--target', 'es2022', '--lib', 'es2022', '--types', 'node', '--typeRoots', path.join(ROOT, 'node_modules', '@types')];
      run(process.execPath, [require.resolve('typescript/bin/tsc'), ...flags, '--module', module, '--moduleResolution', resolution, ...files], { cwd });
    });
  }
});

/** Serves a folder's tarballs as an npm registry would, and prints its port and each tarball that is fetched. */
function serveRegistry(folder, version) {
  const { execFileSync } = require('node:child_process');
  const fs = require('node:fs');
  const server = require('node:http').createServer(({ url, headers }, response) => {
    if (url.endsWith('.tgz')) {
      console.log(url);
      return response.end(fs.readFileSync(folder + url));
    }
    const tarball = `${url}-${version}.tgz`;
    if (!fs.existsSync(folder + tarball)) return response.writeHead(404).end();
    const manifest = JSON.parse(execFileSync('tar', ['-xzOf', folder + tarball, 'package/package.json']));
    const versions = { [version]: { ...manifest, dist: { tarball: `http://${headers.host}${tarball}` } } };
    return response.end(JSON.stringify({ name: manifest.name, 'dist-tags': { latest: version }, versions }));
  });
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
}

test("a release's packages", onUnix, async (t) => {
  const folder = scratch(t);
  const isMusl = process.platform === 'linux' && !process.report.getReport().header.glibcVersionRuntime;
  const own = `${process.platform}-${process.arch}${isMusl ? '-musl' : ''}`;
  for (const build of ['linux-x64', 'linux-x64-musl', 'linux-arm64', 'darwin-arm64', 'win32-x64']) {
    fs.writeFileSync(path.join(folder, `runcore.${build}.node`), 'for another platform');
  }
  const addon = path.join(ROOT, 'node', `runcore.${process.platform}-${process.arch}.node`);
  fs.copyFileSync(addon, path.join(folder, `runcore.${own}.node`));
  run(process.execPath, [path.join(ROOT, 'scripts', 'pack.js'), folder], { env: userEnvironment() });

  const env = withoutRust(t);
  const registry = child(t, serveRegistry, folder, version);
  await until(() => registry.output().includes('\n'));
  const flags = [`--registry=http://127.0.0.1:${Number(registry.output())}`, '--noproxy=127.0.0.1', `--cache=${scratch(t)}`];

  await t.test('do the main job after downloading one addon, with no script', async (t) => {
    assertMainJob(projectWith(t, 'runcore', env, '--ignore-scripts', ...flags), env);
    const fetched = () => registry.output().trim().split('\n').slice(1).sort();
    await until(() => fetched().length >= 2);
    assert.deepEqual(fetched(), [`/runcore-${version}.tgz`, `/runcore-${own}-${version}.tgz`]);
  });

  await t.test('can be installed from their files, with no registry', (t) => {
    const [main, platform] = ['runcore', `runcore-${own}`].map((name) => path.join(folder, `${name}-${version}.tgz`));
    assertMainJob(projectWith(t, main, env, '--offline', platform), env);
  });
});
