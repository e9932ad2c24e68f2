import type { Outcome } from '../../core/run.js';
import { type TableColumn, keyOf, NAMES } from '../columns.js';
import { FileProblem, quoted } from '../problems.js';
import type { Context, Getter, Picker } from './picker.js';

type RowOutcome = Outcome | 'unfinished';

const OUT_OF_MEMORY = /^(outofme(m|mory)?|oom(killed)?)$/;
/** Patterns of keys. */
const WORDS: Record<string, RowOutcome> = {
  'ok|success(ful)?|succeeded|completed?|done|finished|pass(ed)?|cached|cd|true|yes': 'ok',
  'fail(ed|ure)?|error(ed)?|unstable|(node|boot)fail|startupfailure|upforretry|f|nf|false|no': 'failed',
  'killed|cancell?ed(by\\d*)?|aborted|terminated|preempted|requeued|shutdown|restarting|ca': 'killed',
  [OUT_OF_MEMORY.source]: 'killed',
  'timeout|timedout|deadline(exceeded)?|to': 'timeout',
  'pending|running|queued|waiting|requested|inprogress|new|created|submitted|scheduled|pd|r': 'unfinished',
  'suspended|completing|configuring|resizing|deferred|upforreschedule|pausedpendinginput': 'unfinished',
  'revoked|skipped|neutral|stale|actionrequired|manual|blocked': 'unfinished',
  'notrun|notbuilt|notexecuted|upstreamfailed|removed|nostatus': 'unfinished',
};
/** What `timeout` from coreutils exits with. */
const TIMEOUT_EXIT = /^124([.,]0+|:0)?$/;
const YES = /^(1([.,]0+)?|true|t|yes|y)$/i;
const NO = /^(0([.,]0+)?|false|f|no|n)$/i;
const SIGNAL = /^(([1-9]|[1-5]\d|6[0-4])([.,]0+)?|sig[a-z]+\d?|kill|term|segv|abrt)$/i;
/** A number in a column named `error` is more often a measure of accuracy. */
const ERROR_TEXT = /^(?!(false|no|ok|no errors?)$)(?=.*\p{L}{2})/isu;

export function isFlag(cell: string | number): boolean {
  return YES.test(String(cell)) || NO.test(String(cell));
}

function fromExitCode(cell: string | number): Outcome | undefined {
  // Slurm writes the code and the signal as 0:9.
  const [, code, signal = '0'] = /^[+−-]?(\d+)(?:[.,]0+)?(?:E\+00)?(?::(\d+))?$/.exec(String(cell)) ?? [];
  if (code === undefined) return SIGNAL.test(String(cell)) ? 'killed' : undefined;
  return Number(signal) !== 0 ? 'killed' : Number(code) === 0 ? 'ok' : 'failed';
}

function endingReader({ stem, label }: TableColumn, context: Context): (cell: string | number) => RowOutcome {
  const words = Object.entries({ ...context.source?.outcomes, ...WORDS })
    .filter(([pattern]) => pattern !== '')
    .map(([pattern, ending]) => ({ pattern: new RegExp(`^(${pattern})$`), ending }));
  // In a column that answers yes or no, a data frame with gaps writes `1.0`, and any other number is a count.
  const yes = NAMES.success.includes(stem) ? 'ok' : NAMES.failure.includes(stem) ? 'failed' : undefined;
  const note = `Numbers in ${quoted(label.trim())} were read as exit codes, where 0 is success (--column outcome=).`;
  return (cell) => {
    if (yes && isFlag(cell)) return YES.test(String(cell)) === (yes === 'ok') ? 'ok' : 'failed';
    const key = keyOf(String(cell));
    const word = words.find(({ pattern }) => pattern.test(key))?.ending;
    const ending = word ?? (yes ? undefined : fromExitCode(cell));
    if (!ending)
      throw new FileProblem(
        `${quoted(cell)} is not ${yes ? 'yes or no' : 'an outcome such as ok, failed, killed or timeout'}; name another column with --column outcome=NAME, or none with --column outcome=`,
      );
    if (!word && !NAMES.exit.includes(stem)) context.style.note(note);
    return ending;
  };
}

/**
 * How a row's run ended. Its `status` went well only if all columns agree: `completed` may stand beside exit code 1. A
 * `cause`, from a signal or a column such as `timed_out`, is more specific.
 */
export function outcomeGetters(picker: Picker): {
  status: Getter<RowOutcome>;
  cause: Getter<Outcome | 'outOfMemory'>;
} {
  const { source, style } = picker.context;
  const features = Object.values(picker.features).flat();
  const mapped = picker.mapped('outcome');
  const columns =
    mapped ?? picker.named([...NAMES.outcome, ...NAMES.success, ...NAMES.failure, ...NAMES.exit]);
  const endings = columns.map((column) => picker.getter(column, endingReader(column, picker.context)));
  const matches = (found: TableColumn[], test: (text: string) => boolean): Getter<boolean> => {
    const getters = found.map((column) => picker.getter(column, (cell) => test(String(cell))));
    return (cells) => getters.some((get) => get(cells));
  };
  const says = (names: string[], words = YES): Getter<boolean> =>
    matches(mapped ? [] : picker.named(names).filter((column) => !features.includes(column)), (text) =>
      words.test(text),
    );
  const [running, timedOut, killed] = [says(NAMES.running), says(NAMES.timedOut), says(NAMES.killed)];
  const signalled = says(NAMES.signal, SIGNAL);
  const hasError = says(columns.length === 0 ? NAMES.error : [], ERROR_TEXT);
  const outOfMemory = [
    matches(picker.all('usage.outOfMemory'), (text) => YES.test(text)),
    matches(columns, (text) => /^o[uo]/i.test(text) && OUT_OF_MEMORY.test(keyOf(text))),
  ];
  const stopped = matches(columns, (text) => TIMEOUT_EXIT.test(text));
  const ifSilent = (columns.length > 0 && source?.outcomes?.['']) || 'ok';
  return {
    status(cells) {
      if (running(cells)) return 'unfinished';
      let status: RowOutcome = ifSilent;
      for (const get of endings) {
        const ending = get(cells);
        if (ending !== undefined && (status = ending) !== 'ok') break;
      }
      return status;
    },
    cause(cells) {
      if (outOfMemory.some((get) => get(cells))) return 'outOfMemory';
      if (stopped(cells)) style.note('Exit code 124 was taken as a timeout.');
      if (timedOut(cells) || stopped(cells)) return 'timeout';
      return killed(cells) || signalled(cells) ? 'killed' : hasError(cells) ? 'failed' : undefined;
    },
  };
}
