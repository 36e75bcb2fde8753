'use strict';
// The files that each version wrote, and the answers that every later version must give.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, scratch } = require('./index.js');

/** A value with only the keys that the expected one has, since a later version may add more. */
function cutTo(expected, value) {
  if (Array.isArray(value)) return value.map((item, index) => cutTo(expected?.[index], item));
  if (!expected || !value || typeof expected !== 'object') return value;
  return Object.fromEntries(Object.keys(expected).map((key) => [key, cutTo(expected[key], value[key])]));
}

/** @param {string} version a folder of `tests/fixtures` */
function fixture(version) {
  const original = path.join(ROOT, 'tests', 'fixtures', version);
  const answers = require(path.join(original, 'answers.json'));

  /** Copies the files for one test, and gives a function that makes paths in the copy. */
  function copy(t) {
    const folder = scratch(t);
    fs.cpSync(original, folder, { recursive: true });
    return (...names) => path.join(folder, ...names);
  }

  function assertAnswer(name, value) {
    assert.deepEqual(cutTo(answers[name], value), answers[name]);
  }

  return { answers, copy, assertAnswer };
}

module.exports = { fixture };
