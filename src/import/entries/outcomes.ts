import type { Outcome } from '../../run.js';
import { keyOf, NAMES } from '../columns.js';
import { Problem, quoted } from '../problems.js';
import type { Getter, Picker } from './picker.js';

export type Ending = Outcome | 'unfinished';

const WORDS: [Ending, RegExp][] = [
  ['ok', /^(ok|success(ful)?|succeeded|completed?|done|finished|pass(ed)?|cached|cd|true|yes)$/],
  ['failed', /^(fail(ed|ure)?|error(ed)?|unstable|(node|boot)fail|startupfailure|f|nf|false|no)$/],
  [
    'killed',
    /^(killed|cancell?ed(by\d+)?|aborted|terminated|preempted|outofme(mory)?|oom(killed)?|requeued|ca)$/,
  ],
  ['timeout', /^(timeout|timedout|deadline(exceeded)?|to)$/],
  [
    'unfinished',
    /^(pending|running|queued|waiting|inprogress|new|submitted|suspended|completing|configuring|resizing|revoked|skipped|neutral|stale|actionrequired|notbuilt|pd|r)$/,
  ],
];

function fromExitCode(cell: string | number): Outcome | undefined {
  // Slurm writes the code and the signal as 0:9.
  const [, code, signal = '0'] = /^([+-]?\d+)(?:[.,]0+)?(?:E\+00)?(?::(\d+))?$/.exec(String(cell)) ?? [];
  if (code === undefined) return undefined;
  return Number(signal) !== 0 ? 'killed' : Number(code) === 0 ? 'ok' : 'failed';
}

function fromWord(cell: string | number): Ending {
  const key = keyOf(String(cell));
  const ending = WORDS.find(([, words]) => words.test(key))?.[0] ?? fromExitCode(cell);
  if (ending) return ending;
  throw new Problem(
    `${quoted(cell)} is not an outcome such as ok, failed, killed or timeout; name another column with --column outcome=NAME, or none with --column outcome=`,
  );
}

function fromFlag(cell: string | number): Ending {
  return /^[01]$/.test(String(cell)) ? (Number(cell) === 1 ? 'ok' : 'failed') : fromWord(cell);
}

/** A run went well only if every column that tells says so: `completed` may stand beside exit code 1. */
export function outcomeGetter(picker: Picker): Getter<Ending> {
  const columns =
    picker.mapped('outcome') ?? picker.named([...NAMES.outcome, ...NAMES.success, ...NAMES.exit]);
  const getters = columns.map((column) =>
    picker.getter(column, NAMES.success.includes(column.stem) ? fromFlag : fromWord),
  );
  return (cells) => {
    for (const get of getters) {
      const ending = get(cells);
      if (ending !== undefined && ending !== 'ok') return ending;
    }
    return 'ok';
  };
}
