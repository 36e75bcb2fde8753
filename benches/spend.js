'use strict';
// What it costs to record a call from a provider's usage.

const fs = require('node:fs');
const path = require('node:path');
const { Recorder } = require('../node/lib/index.js');
const { median, row, table, time } = require('./report.js');

const CALLS = 2000;
const ROWS = {
  'tokens and a cost': { model: 'our-own', tokens: { input: 1200, output: 800 }, cost: 0.25 },
  "Anthropic's usage": {
    model: 'claude-sonnet-4-5-20250929',
    usage: { input_tokens: 1200, cache_read_input_tokens: 20_000, cache_creation_input_tokens: 0, output_tokens: 800 },
  },
  "OpenAI's usage": {
    model: 'gpt-5-2025-08-07',
    usage: { prompt_tokens: 30_000, prompt_tokens_details: { cached_tokens: 28_000 }, completion_tokens: 3000 },
  },
  "Gemini's usage": {
    model: 'gemini-2.5-pro',
    usage: { promptTokenCount: 1106, candidatesTokenCount: 778, thoughtsTokenCount: 1089, totalTokenCount: 2973 },
  },
  'the usage of an unlisted model': { model: 'our-own', usage: { prompt_tokens: 40, completion_tokens: 10 } },
};

/** @param {string} scratch */
async function usage(scratch) {
  const recorder = await Recorder.open(fs.mkdtempSync(path.join(scratch, 'usage-')));
  const run = await recorder.begin({ role: 'qa' });
  table('Recording a call (the first usage loads the price list)', 'run.spend with', 'First', 'Median');
  for (const [name, call] of Object.entries(ROWS)) {
    const times = Array.from({ length: CALLS }, () => {
      const start = performance.now();
      run.spend(call);
      return performance.now() - start;
    });
    row(name, time(times[0]), time(median(times)));
  }
  await recorder.close();
}

module.exports = { usage };
