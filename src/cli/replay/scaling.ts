import { ForerunError } from '../../core/errors.js';
import { formatDuration } from '../../core/format.js';
import { SCALING_COLUMNS, scalingNotes, scalingRows } from '../../evaluate/scaling/describe.js';
import type { QueueRun } from '../../evaluate/scaling/policies.js';
import { replayScaling } from '../../evaluate/scaling/replay-scaling.js';
import { count } from '../describe.js';
import { flag, type FlagsOf, valuesOf } from '../flags.js';
import {
  durationArgument,
  durationOrZero,
  positiveInteger,
  positiveNumber,
  wholeNumber,
} from '../options.js';
import { formatRows, print, printJson } from '../output.js';

const POOL_FLAGS = {
  startupSeconds: flag('--startup <duration>', "a replica's start-up (default: 0)", durationOrZero),
  drainSeconds: flag(
    '--drain <duration>',
    'what a stopped replica gets to finish its jobs, or unlimited (default: 30s)',
    (text) => (/^(unlimited|infinity)$/i.test(text) ? Infinity : durationOrZero(text)),
  ),
  concurrency: flag('--concurrency <count>', 'jobs at a time on a replica (default: 1)', positiveInteger),
  minReplicas: flag('--min-replicas <count>', '(default: 0)', wholeNumber),
  maxReplicas: flag('--max-replicas <count>', '(default: 100)', positiveInteger),
  intervalSeconds: flag(
    '--interval <duration>',
    'time between turns (default: by deadline)',
    durationArgument,
  ),
  canSpare: flag('--no-spare', 'the pool cannot choose which replicas stop'),
};
export const SCALING_FLAGS = {
  scaling: flag(
    '--scaling',
    "back-test the autoscaler on a queue's history: a file, stored jobs, or with no source all of them",
  ),
  within: flag(
    '--within <duration>',
    'the deadline, from arrival; repeat it as JOB=DURATION for other kinds',
    deadlineArgument,
  ),
  ...POOL_FLAGS,
  replicas: flag('--replicas <count>', 'compare with a pool of this size', positiveInteger),
  jobsPerReplica: flag('--jobs-per-replica <count>', 'compare with this queue-length rule', positiveNumber),
  stabilizationSeconds: flag(
    '--stabilization <duration>',
    "that rule's scale-down window (default: 5m)",
    durationOrZero,
  ),
  html: flag('--html', 'print a page that draws it, in place of the table').conflicts('json'),
};
SCALING_FLAGS.replicas.conflicts(['jobsPerReplica', 'stabilizationSeconds']);
for (const option of Object.values(SCALING_FLAGS)) option.implies({ scaling: true });

/** Deadlines by the job's name, and under '' for all others. */
function deadlineArgument(text: string, earlier?: Map<string, number>): Map<string, number> {
  const at = text.lastIndexOf('=');
  return new Map(earlier).set(text.slice(0, Math.max(0, at)), durationArgument(text.slice(at + 1)));
}

function refuse(message: string): never {
  throw new ForerunError('INVALID_ARGUMENT', message);
}

/** `read` is called once the flags have been found to make sense. */
export async function backTest(
  flags: FlagsOf<typeof SCALING_FLAGS> & { json?: boolean },
  read: () => Promise<QueueRun[]>,
): Promise<void> {
  const { within, replicas, jobsPerReplica, stabilizationSeconds } = flags;
  if (!within) refuse('A back-test needs the deadline of a job, as in --within 2m');
  if (stabilizationSeconds !== undefined && !jobsPerReplica)
    refuse('--stabilization is for --jobs-per-replica');
  const runs = await read();
  for (const name of within.keys())
    if (name !== '' && !runs.some(({ job }) => job === name))
      refuse(`--within names "${name}", and no run is of that job`);
  const byLength = jobsPerReplica ? { jobsPerReplica, stabilizationSeconds } : undefined;
  const result = await replayScaling(runs, {
    ...valuesOf(POOL_FLAGS, flags),
    withinSeconds: ({ job = '' }) =>
      within.get(job) ?? within.get('') ?? refuse(`--within gives no deadline for "${job}"`),
    present: replicas ? { replicas } : byLength,
  });
  if (flags.json) printJson(result);
  else if (flags.html) {
    const [{ page }, { scalingSection }] = await Promise.all([
      import('../../report/page.js'),
      import('../../report/scaling-section.js'),
    ]);
    print(await page('forerun replay', [scalingSection(result)]));
  } else {
    const [span, turn] = [result.seconds, result.intervalSeconds].map(formatDuration);
    const rows = scalingRows(result).map(({ cells }) =>
      Object.fromEntries(SCALING_COLUMNS.map((name, column) => [name, cells[column]])),
    );
    print(`${count(result.jobs, 'job')} in ${span}, with a turn every ${turn}.\n`);
    print(`${formatRows(rows)}\n\n${scalingNotes(result).join('\n')}`);
  }
}
