'use strict';
// Writes a C program that gives each function of the header NULL for each pointer, and invalid UTF-8 for each string.

const PRUNE_NOTHING = 'JSON({"before": "2001-01-01"})';

/** A good value for each parameter that is no handle or answer. */
const GOOD = {
  file: '"file"', home: '"home"', text: '"text"', kind: '"kind"', name: '"stage"', from: '"start"', id: 'id.data', run_id: 'id.data',
  options: '"{}"', query: '"{}"', filter: '"{}"', event: '"{}"', row: 'JSON({"model": "m", "cost": 1})', selection: 'JSON({"kind": "k"})',
  result_ref: '"r"', failure: '"f"', reason: '"merge_conflict"', commit: '"c0ffee"', summary: '"s"', error: '"e"',
  bytes: '"{}"', len: '2', max_bytes: '0', timeout_ms: '0', is_final: 'false', state: 'RUNCORE_FAILED', progress: '&(runcore_steps){1, 2}',
  'runcore_recorder_begin options': 'JSON({"role": "r"})', 'runcore_recorder_prune options': PRUNE_NOTHING,
};

const OPTIONAL = /^(options|query|filter|from|progress|result_ref|failure|reason|commit|summary|error)$/;

function mayBeNull(function_, { type, name }) {
  if (name === 'out') return /_(merge_done|merge_failed|retry_merge|end)$/.test(function_);
  return (type === 'const char *' || name === 'progress') && OPTIONAL.test(name) && function_ !== 'runcore_recorder_begin';
}

const FIXTURE = `
  runcore_str id;
  runcore_recorded_run *merged;
  OK(runcore_recorder_open("records", NULL, &a_recorder));
  OK(runcore_recorder_registry(a_recorder, &a_registry));
  OK(runcore_recorder_log(a_recorder, &a_log));
  OK(runcore_recorder_history(a_recorder, &a_history));
  OK(runcore_recorder_ledger(a_recorder, &a_ledger));
  OK(runcore_recorder_begin(a_recorder, JSON({"role": "r"}), &merged));
  OK(runcore_recorded_run_end(merged, RUNCORE_SUCCEEDED, "c0ffee", NULL, NULL, &a_merges));
  runcore_recorded_run_free(merged);
  id = a_merges->items[0]->run_id;
  OK(runcore_recorder_begin(a_recorder, JSON({"role": "r"}), &a_recorded_run));
  OK(runcore_registry_begin(a_registry, "k", NULL, &a_run));
  OK(runcore_registry_list(a_registry, NULL, &a_runs));
  OK(runcore_registry_take_warnings(a_registry, &a_warnings));
  OK(runcore_log_follow(a_log, NULL, &a_follower));
  OK(runcore_log_read(a_log, NULL, &a_events));
  OK(runcore_history_follow(a_history, NULL, &a_row_follower));
  OK(runcore_history_rows(a_history, NULL, &a_rows));
  OK(runcore_history_summary(a_history, NULL, &a_summary));
  OK(runcore_ledger_rollup(a_ledger, NULL, &a_rollup));
  OK(runcore_ledger_calls(a_ledger, NULL, &a_calls));
  OK(runcore_recorder_attach(a_recorder, id.data, &a_attached_run));
  OK(runcore_recorder_describe(a_recorder, id.data, &a_description));
  OK(runcore_recorder_prune(a_recorder, ${PRUNE_NOTHING}, &a_pruned));`;

/** The header's functions, each with its parameters. */
function functionsOf(header) {
  return [...header.matchAll(/^(?!\/\/| )(.*?)\b(runcore_\w+)\(([^)]*)\);/gm)].map(([, result, name, list]) => ({
    name,
    result: result.trim(),
    parameters: list === 'void' ? [] : list.split(',').map((text) => /^(?<type>.*?)(?<name>\w+)$/.exec(text.trim()).groups),
  }));
}

function program(header) {
  const functions = functionsOf(header);
  const owned = functions.filter(({ name }) => name.endsWith('_free') && name !== 'runcore_quote_free').map(({ name }) => name.slice(8, -5));
  const nounOf = (type) => owned.find((noun) => type.includes(`runcore_${noun} *`));

  const cases = functions.filter(({ result }) => result === 'runcore_status').map(({ name: function_, parameters }) => {
    const good = ({ type, name }) => (name === 'out' ? '&out' : nounOf(type) ? `a_${nounOf(type)}` : GOOD[`${function_} ${name}`] ?? GOOD[name]);
    const call = (odd, value) => `${function_}(${parameters.map((parameter) => (parameter === odd ? value : good(parameter))).join(', ')})`;
    const outType = parameters.find(({ name }) => name === 'out')?.type.slice(0, -1) ?? 'int ';
    const release = outType === 'char *' ? 'runcore_quote_free(out);' : nounOf(outType) ? `runcore_${nounOf(outType)}_free(out);` : '';
    const refused = [], accepted = [`OK(${call()}); ${release}`];
    for (const parameter of parameters.filter(({ type }) => type.endsWith('*'))) {
      const refuse = (value, problem) => refused.push(`FAILS(${call(parameter, value)}, RUNCORE_INVALID_ARGUMENT, "${parameter.name}: ${problem}");`);
      if (parameter.type === 'const char *') refuse('"a\\xed\\xa0\\xbe"', 'not UTF-8');
      if (!mayBeNull(function_, parameter)) refuse('NULL', 'must not be NULL');
      else if (parameter.name === 'reason') refuse('NULL', '');
      else if (function_ === 'runcore_recorder_prune') refused.push(`FAILS(${call(parameter, 'NULL')}, RUNCORE_INVALID_ARGUMENT, "before");`);
      else accepted.push(`OK(${call(parameter, 'NULL')}); ${parameter.name === 'out' ? '' : release}`);
    }
    const body = [`${outType}out;`, `${outType}before;`, 'memset(&out, 0x5a, sizeof out);', 'memcpy(&before, &out, sizeof out);', ...refused,
      'CHECK(memcmp(&out, &before, sizeof out) == 0);', ...accepted];
    // A final verdict and a close change what later calls answer.
    return { turn: ['merge_done', '_close'].findIndex((end) => function_.endsWith(end)), text: `  {\n    ${body.join('\n    ')}\n  }` };
  });

  return [
    '#include "check.h"',
    'int main(void) {',
    ...owned.map((noun) => `  runcore_${noun} *a_${noun};`),
    FIXTURE,
    ...cases.sort((a, b) => a.turn - b.turn).map(({ text }) => text),
    ...owned.map((noun) => `  runcore_${noun}_free(a_${noun}); runcore_${noun}_free(NULL);`),
    '  runcore_quote_free(NULL);\n  return 0;\n}\n',
  ].join('\n');
}

module.exports = { functionsOf, program };
