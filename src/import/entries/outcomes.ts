import type { Outcome } from '../../core/run.js';
import { type Column, keyOf, NAMES } from '../columns.js';
import { Problem, quoted } from '../problems.js';
import type { Context, Getter, Picker } from './picker.js';

export type Ending = Outcome | 'unfinished';

const WORDS: [Ending, RegExp][] = [
  ['ok', /^(ok|success(ful)?|succeeded|completed?|done|finished|pass(ed)?|cached|cd|true|yes)$/],
  ['failed', /^(fail(ed|ure)?|error(ed)?|unstable|(node|boot)fail|startupfailure|upforretry|f|nf|false|no)$/],
  [
    'killed',
    /^(killed|cancell?ed(by\d+)?|aborted|terminated|preempted|outofme(mory)?|oom(killed)?|requeued|ca)$/,
  ],
  ['timeout', /^(timeout|timedout|deadline(exceeded)?|to)$/],
  [
    'unfinished',
    /^(pending|running|queued|waiting|inprogress|new|submitted|suspended|completing|configuring|resizing|revoked|skipped|neutral|stale|actionrequired|notbuilt|upstreamfailed|scheduled|deferred|pd|r)$/,
  ],
];

function fromExitCode(cell: string | number): Outcome | undefined {
  // Slurm writes the code and the signal as 0:9.
  const [, code, signal = '0'] = /^([+-]?\d+)(?:[.,]0+)?(?:E\+00)?(?::(\d+))?$/.exec(String(cell)) ?? [];
  if (code === undefined) return undefined;
  return Number(signal) !== 0 ? 'killed' : Number(code) === 0 ? 'ok' : 'failed';
}

function notAnOutcome(cell: string | number, expected: string): Problem {
  return new Problem(
    `${quoted(cell)} is not ${expected}; name another column with --column outcome=NAME, or none with --column outcome=`,
  );
}

function fromWord(cell: string | number): Ending | undefined {
  const key = keyOf(String(cell));
  return WORDS.find(([, words]) => words.test(key))?.[0];
}

/** A column that answers yes or no. A data frame with gaps writes `1.0`; any other number is a count. */
function fromFlag(cell: string | number, yes: 'ok' | 'failed'): Ending {
  const no = yes === 'ok' ? 'failed' : 'ok';
  if (/^(1([.,]0+)?|true|t|yes|y)$/i.test(String(cell))) return yes;
  if (/^(0([.,]0+)?|false|f|no|n)$/i.test(String(cell))) return no;
  const ending = fromWord(cell);
  if (ending) return ending;
  throw notAnOutcome(cell, 'yes or no');
}

function endingReader({ stem, label }: Column, { style }: Context): (cell: string | number) => Ending {
  if (NAMES.success.includes(stem)) return (cell) => fromFlag(cell, 'ok');
  if (NAMES.failure.includes(stem)) return (cell) => fromFlag(cell, 'failed');
  const note = NAMES.exit.includes(stem)
    ? undefined
    : `Numbers in ${quoted(label.trim())} were read as exit codes, where 0 is success (--column outcome=).`;
  return (cell) => {
    const word = fromWord(cell);
    if (word) return word;
    const ending = fromExitCode(cell);
    if (!ending) throw notAnOutcome(cell, 'an outcome such as ok, failed, killed or timeout');
    if (note) style.note(note);
    return ending;
  };
}

/** A run went well only if every column that tells says so: `completed` may stand beside exit code 1. */
export function outcomeGetter(picker: Picker): Getter<Ending> {
  const columns =
    picker.mapped('outcome') ??
    picker.named([...NAMES.outcome, ...NAMES.success, ...NAMES.failure, ...NAMES.exit]);
  const getters = columns.map((column) => picker.getter(column, endingReader(column, picker.context)));
  return (cells) => {
    for (const get of getters) {
      const ending = get(cells);
      if (ending !== undefined && ending !== 'ok') return ending;
    }
    return 'ok';
  };
}
