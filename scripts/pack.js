'use strict';
// `node scripts/pack.js FOLDER`: makes a release's npm tarballs from the `runcore.PLATFORM.node` files in a folder, and
// leaves them there. Each addon becomes a package of its own, and `runcore` names them all as optional dependencies, so
// that npm downloads only the one that fits.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const source = require('../package.json');

const ROOT = path.join(__dirname, '..');

/** Where the release comes from, if GitHub is building it. */
function repository() {
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name } = process.env;
  return server && name ? { type: 'git', url: `git+${server}/${name}.git` } : undefined;
}

/** @param {string} addon a file's name, such as `runcore.linux-x64-musl.node` */
function platformManifest(addon) {
  const platform = addon.slice('runcore.'.length, -'.node'.length);
  const [system, cpu, libc = 'glibc'] = platform.split('-');
  return {
    name: `runcore-${platform}`,
    version: source.version,
    description: `The addon of runcore for ${platform}`,
    license: source.license,
    repository: repository(),
    engines: source.engines,
    os: [system],
    cpu: [cpu],
    libc: system === 'linux' ? [libc] : undefined,
    main: addon,
    // Yarn would otherwise keep it in a zip file, from which no library can be loaded.
    preferUnplugged: true,
  };
}

/** Without scripts, the package installs silently even where they are forbidden. @param {string[]} addons */
function mainManifest(addons) {
  return {
    ...source,
    repository: repository(),
    files: source.files.filter((entry) => entry !== 'node/*.node' && entry !== 'node/build.js'),
    scripts: undefined,
    devDependencies: undefined,
    optionalDependencies: Object.fromEntries(addons.map((addon) => [platformManifest(addon).name, source.version])),
  };
}

/** @param {object} manifest @param {string} destination @param {(folder: string) => void} addFiles */
function pack(manifest, destination, addFiles) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'runcore-pack-'));
  try {
    fs.writeFileSync(path.join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
    fs.copyFileSync(path.join(ROOT, 'LICENSE'), path.join(folder, 'LICENSE'));
    addFiles(folder);
    const args = ['pack', '--loglevel=warn', '--pack-destination', destination];
    execFileSync('npm', args, { cwd: folder, stdio: 'inherit' });
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const release = path.resolve(process.argv[2] ?? 'dist');
const addons = fs.readdirSync(release).filter((name) => /^runcore\.\w+-\w+(-musl)?\.node$/.test(name)).sort();
if (addons.length === 0) throw new Error(`there is no runcore.PLATFORM.node in ${release}`);

for (const addon of addons) {
  pack(platformManifest(addon), release, (folder) => {
    fs.copyFileSync(path.join(release, addon), path.join(folder, addon));
  });
}
const manifest = mainManifest(addons);
pack(manifest, release, (folder) => {
  for (const entry of ['README.md', ...manifest.files]) {
    fs.cpSync(path.join(ROOT, entry), path.join(folder, entry), { recursive: true });
  }
});
