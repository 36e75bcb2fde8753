'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const amicus = require('runcore/amicus');
const tumwater = require('runcore/tumwater');
const { scratch } = require('../support');

test('a spend query refuses an option that it does not know, but not those that amicus ignores', async (t) => {
  const dir = scratch(t);
  const refusal = { name: 'TypeError', message: /does not know the option "gateway"/ };
  assert.throws(() => amicus.buildSpendResult({ gateway: 'local' }, { dir }), refusal);
  assert.throws(() => amicus.buildSpendResult({}, { dir, gateway: 'local' }), refusal);
  assert.throws(() => amicus.filterRows([], { gateway: 'local' }), refusal);
  await assert.rejects(amicus.amicus_spend({ gateway: 'local' }, dir, { dir }), refusal);
  const lenient = await amicus.amicus_spend({ tag: 'a', project: 'b', gateway: undefined }, dir, { dir, server: {} });
  assert.deepEqual(lenient, amicus.buildSpendResult({}, { dir }));
});

test('cmdHistory refuses a seam that it does not know', async (t) => {
  await assert.rejects(tumwater.cmdHistory(scratch(t), [], { roleIDs: ['qa'] }), /does not know the option "roleIDs"/);
});
