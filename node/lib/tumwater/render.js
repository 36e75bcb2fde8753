'use strict';
// The part of tumwater's drop-in that takes the caller's own rows and summaries to Rust.

const { CellWriter, sendInBatches } = require('../cells.js');
const { native } = require('../native.js');

/** @typedef {import('../../types/tumwater').RunRow} RunRow */
/** @typedef {import('../../types/tumwater').Column} Column */
/** @typedef {InstanceType<typeof CellWriter>} Cells */
/** @typedef {typeof import('../../types/tumwater')} Api */

const COLUMNS = native.tumwaterColumns();

/** @param {readonly RunRow[]} rows @param {boolean} byModel @returns {any} */
function summarize(rows, byModel) {
  const given = new native.TumwaterRows();
  /** @param {Cells} cells @param {RunRow} row */
  const pushCounted = (cells, row) => {
    cells.push(byModel ? row.model : row.role).push(row.result).push(row.ts);
    cells.push(row.tokens).push(row.costUsd).push(row.durationMs).push(row.peakContextTokens);
  };
  sendInBatches(rows, 0, pushCounted, (cells, text) => given.add(cells, text));
  return given.summarize(byModel);
}

/** @type {Api['summarizeRunRows']} */
const summarizeRunRows = (rows) => summarize(rows, false);

/** @type {Api['summarizeRunRowsByModel']} */
const summarizeRunRowsByModel = (rows) => summarize(rows, true);

/** @param {unknown} value */
const numberIfGiven = (value) => (value === undefined ? undefined : Number(value));

/** @param {string | null} name @param {import('../../types/tumwater').Tally} tally */
function nativeGroup(name, tally) {
  return {
    name: name === null || name === undefined ? undefined : String(name),
    runs: Number(tally.runs),
    changes: Number(tally.changes),
    none: Number(tally.none),
    refused: Number(tally.refused),
    problems: Number(tally.problems),
    tokens: Number(tally.tokens),
    costUsd: Number(tally.costUsd),
    lastChangeTs: typeof tally.lastChangeTs === 'number' ? tally.lastChangeTs : undefined,
    durationMs: numberIfGiven(tally.durationMs),
    peakContextTokens: numberIfGiven(tally.peakContextTokens),
  };
}

/** @type {Api['renderSummary']} */
function renderSummary({ roles, total }) {
  const groups = roles.map((group) => nativeGroup(group.role, group));
  return native.tumwaterRenderSummary(groups, nativeGroup(null, total), false, process.env.TZ);
}

/** @type {Api['renderModelSummary']} */
function renderModelSummary({ models, total }) {
  const groups = models.map((group) => nativeGroup(group.model, group));
  return native.tumwaterRenderSummary(groups, nativeGroup(null, total), true, process.env.TZ);
}

/** The values that `with_given_row` in Rust names, in its order. @param {Cells} cells @param {RunRow} row */
function pushRow(cells, row) {
  cells.push(row.time).push(row.role).push(row.run).push(row.result);
  return cells.push(row.model).push(row.durationMs).push(row.usage).push(row.detail);
}

/** @template T @param {(column: Column, index: number) => T} valueOf */
function byColumn(valueOf) {
  const entries = COLUMNS.map((column, index) => [column, valueOf(column, index)]);
  return /** @type {Record<Column, T>} */ (Object.fromEntries(entries));
}

/** @type {Api['widenWidths']} */
const widenWidths = (a, b) => byColumn((column) => Math.max(a[column], b[column]));

/** @type {Api['widestWidths']} */
function widestWidths(rows) {
  let widest = byColumn(() => 0);
  sendInBatches(rows, 0, pushRow, (cells, text) => {
    const widths = native.tumwaterWidths(cells, text);
    widest = widenWidths(widest, byColumn((_, index) => widths[index]));
  });
  return widest;
}

/** @type {Api['renderRow']} */
function renderRow(row, widths) {
  const cells = pushRow(CellWriter.take(), row);
  for (const column of COLUMNS) cells.push(widths[column]);
  return native.tumwaterRenderRow(cells.end(), cells.text);
}

/** @type {Api['runRowCells']} */
function runRowCells(row) {
  const cells = pushRow(CellWriter.take(), row);
  const texts = native.tumwaterRowCells(cells.end(), cells.text);
  return byColumn((_, index) => texts[index]);
}

/** @type {Api['runRowLine']} */
function runRowLine(row, pad) {
  const cells = runRowCells(row);
  const padded = COLUMNS.map((column) => (pad ? String(pad(column, cells[column])) : cells[column]));
  return native.tumwaterLine(String(row.time ?? ''), padded, String(row.detail ?? ''));
}

/** @type {Api['runRowGrepHaystack']} */
function runRowGrepHaystack(row) {
  const cells = pushRow(CellWriter.take(), row);
  return native.tumwaterHaystack(cells.end(), cells.text);
}

/** @type {Api['runRowsMatchingGrep']} */
function runRowsMatchingGrep(rows, pattern) {
  /** @type {boolean[]} */
  const matches = [];
  sendInBatches(rows, 0, pushRow, (cells, text) => matches.push(...native.tumwaterGrep(cells, text, pattern)));
  return rows.filter((_, index) => matches[index]);
}

/** @type {Api['runRowsOnModels']} */
const runRowsOnModels = (rows, models) => rows.filter((row) => row.model !== null && models.includes(row.model));

module.exports = {
  summarizeRunRows, summarizeRunRowsByModel, renderSummary, renderModelSummary,
  widestWidths, widenWidths, renderRow, runRowCells, runRowLine,
  runRowGrepHaystack, runRowsMatchingGrep, runRowsOnModels,
};
