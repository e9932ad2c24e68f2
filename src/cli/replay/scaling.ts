import { type Command, Option } from 'commander';
import { ForerunError } from '../../core/errors.js';
import { formatDuration } from '../../core/format.js';
import { SCALING_COLUMNS, scalingNotes, scalingRows } from '../../evaluate/scaling/describe.js';
import type { QueueRun } from '../../evaluate/scaling/policies.js';
import { replayScaling } from '../../evaluate/scaling/replay-scaling.js';
import { count } from '../describe.js';
import { durationArgument, numberArgument, positiveInteger, positiveNumber } from '../options.js';
import { print, printJson, printTable } from '../output.js';

export interface ScalingFlags {
  scaling?: boolean;
  /** By the job's name, and under '' for all others. */
  within?: Map<string, number>;
  startup?: number;
  drain?: number;
  concurrency?: number;
  minReplicas?: number;
  maxReplicas?: number;
  interval?: number;
  spare?: boolean;
  replicas?: number;
  jobsPerReplica?: number;
  stabilization?: number;
  html?: boolean;
  json?: boolean;
}

const durationOrZero = (text: string): number => (/^0s?$/.test(text) ? 0 : durationArgument(text));

function deadlineArgument(text: string, earlier?: Map<string, number>): Map<string, number> {
  const at = text.lastIndexOf('=');
  return new Map(earlier).set(text.slice(0, Math.max(0, at)), durationArgument(text.slice(at + 1)));
}

/** `others` are the command's flags that make no sense beside these. */
export function addScalingOptions(command: Command, others: string[]): void {
  const options = [
    new Option(
      '--scaling',
      "back-test the autoscaler on a queue's history: a file, stored jobs, or with no source all of them",
    ),
    new Option(
      '--within <duration>',
      'the deadline, from arrival; repeat it as JOB=DURATION for other kinds',
    ).argParser(deadlineArgument),
    new Option('--startup <duration>', "a replica's start-up (default: 0)").argParser(durationOrZero),
    new Option(
      '--drain <duration>',
      'what a stopped replica gets to finish its jobs, or unlimited (default: 30s)',
    ).argParser((text) => (/^(unlimited|infinity)$/i.test(text) ? Infinity : durationOrZero(text))),
    new Option('--concurrency <count>', 'jobs at a time on a replica (default: 1)').argParser(
      positiveInteger,
    ),
    new Option('--min-replicas <count>', '(default: 0)').argParser(
      numberArgument('a whole number of 0 or more', (value) => Number.isInteger(value) && value >= 0),
    ),
    new Option('--max-replicas <count>', '(default: 100)').argParser(positiveInteger),
    new Option('--interval <duration>', 'the time between turns (default: by the deadline)').argParser(
      durationArgument,
    ),
    new Option('--no-spare', 'the pool cannot choose which replicas stop'),
    new Option('--replicas <count>', 'compare with a pool of this size')
      .argParser(positiveInteger)
      .conflicts(['jobsPerReplica', 'stabilization']),
    new Option('--jobs-per-replica <count>', 'compare with this queue-length rule').argParser(positiveNumber),
    new Option('--stabilization <duration>', "that rule's scale-down window (default: 5m)").argParser(
      durationOrZero,
    ),
    new Option('--html', 'print a page that draws it, in place of the table').conflicts('json'),
  ];
  for (const option of options)
    command.addOption(option.implies({ scaling: true }).conflicts(others).helpGroup('Scaling:'));
}

/** `read` is called once the flags have been found to make sense. */
export async function backTest(
  flags: ScalingFlags,
  read: () => Promise<QueueRun[] | undefined>,
): Promise<void> {
  const { within, replicas, jobsPerReplica, stabilization, concurrency, minReplicas, maxReplicas } = flags;
  const refuse = (message: string): never => {
    throw new ForerunError('INVALID_ARGUMENT', message);
  };
  if (!within) return refuse('A back-test needs the deadline of a job, as in --within 2m');
  if (stabilization !== undefined && !jobsPerReplica) refuse('--stabilization is for --jobs-per-replica');
  const runs = await read();
  if (!runs) return;
  for (const name of within.keys())
    if (name !== '' && !runs.some(({ job }) => job === name))
      refuse(`--within names "${name}", and no run is of that job`);
  const result = await replayScaling(runs, {
    withinSeconds: ({ job = '' }) =>
      within.get(job) ?? within.get('') ?? refuse(`--within gives no deadline for "${job}"`),
    ...{ concurrency, minReplicas, maxReplicas },
    startupSeconds: flags.startup,
    drainSeconds: flags.drain,
    intervalSeconds: flags.interval,
    canSpare: flags.spare,
    present: replicas
      ? { replicas }
      : jobsPerReplica
        ? { jobsPerReplica, stabilizationSeconds: stabilization }
        : undefined,
  });
  if (flags.json) printJson(result);
  else if (flags.html) {
    const [{ page }, { scalingSection }] = await Promise.all([
      import('../../report/page.js'),
      import('../../report/scaling-section.js'),
    ]);
    print(await page('forerun replay', [scalingSection(result)]));
  } else {
    print(
      `${count(result.jobs, 'job')} in ${formatDuration(result.seconds)}, with a turn every ${formatDuration(result.intervalSeconds)}.\n`,
    );
    printTable(
      SCALING_COLUMNS,
      scalingRows(result).map(({ cells }) => cells),
    );
    print(`\n${scalingNotes(result).join('\n')}`);
  }
}
