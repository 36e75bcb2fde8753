'use strict';
// The model of `support/model.js` on a folder. RUNCORE_MODEL_SEEDS says how many seeds to play.

const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { scratch } = require('../support');
const { playModel } = require('../support/model.js');

const SEEDS = Number(process.env.RUNCORE_MODEL_SEEDS ?? 2);

/** Puts a copy in the folder's place. An owner that stores a stage meanwhile has files that come and go. */
function swapForCopy(home, round) {
  const isLasting = (file) => !/\.(tmp|lock)$/.test(file);
  fs.cpSync(home, `${home}.copy`, { recursive: true, filter: isLasting });
  fs.renameSync(home, `${home}.${round}`);
  fs.renameSync(`${home}.copy`, home);
}

for (let seed = 1; seed <= SEEDS; seed++) {
  test(`the records agree with all that was acknowledged, through kills and swaps (seed ${seed})`, async (t) => {
    const home = path.join(scratch(t), 'records');
    const canSwap = process.platform !== 'win32';
    await playModel(t, home, {
      seed,
      rounds: 6,
      options: seed % 2 ? {} : { rotate: { bytes: 16 << 10 } },
      betweenRounds: (round) => canSwap && round % 2 === 1 && swapForCopy(home, round),
    });
  });
}
