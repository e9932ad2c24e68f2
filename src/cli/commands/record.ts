import { type Command, Option } from 'commander';
import { type Outcome, OUTCOMES } from '../../core/run.js';
import type { ModelName } from '../../model/catalog.js';
import {
  executionOption,
  featureOption,
  labelOption,
  limitOption,
  modelOption,
  type RunFlags,
  sizeOption,
  withForerun,
} from '../job-options.js';
import { bytesArgument, durationArgument, instantArgument, storeOption } from '../options.js';
import { printError } from '../output.js';

interface Flags extends RunFlags {
  execution?: string;
  peakMemory?: number;
  cpuTime?: number;
  outOfMemory?: boolean;
  time?: number;
  host?: string;
  outcome?: Outcome;
  id?: string;
  model?: ModelName;
  store?: string;
}

export function define(command: Command): void {
  command
    .description('add a run that happened elsewhere')
    .argument('<job>', "the job's name")
    .argument('<duration>', 'how long it took, such as 90, 1.5h or 01:30:00', durationArgument)
    .addOption(sizeOption())
    .addOption(featureOption())
    .addOption(labelOption())
    .addOption(limitOption())
    .addOption(executionOption())
    .option('--peak-memory <bytes>', 'the most memory that it used, such as 512M or 4G', bytesArgument)
    .option('--cpu-time <duration>', 'its CPU time, summed over all cores', durationArgument)
    .option('--out-of-memory', 'it was killed for lack of memory')
    .option(
      '--time <instant>',
      'when it started, as an ISO date (default: it has just ended)',
      instantArgument,
    )
    .option('--host <name>', 'where it ran')
    .addOption(new Option('--outcome <name>', 'how it ended (default: ok)').choices(OUTCOMES))
    .option('--id <id>', 'an id for the run, so that recording it again adds nothing')
    .addOption(modelOption("the job's learner, from now on"))
    .addOption(storeOption())
    .addHelpText('after', '\nExample:\n  forerun record etl 754 --size 5e9 --host worker-2')
    .action(record);
}

async function record(job: string, seconds: number, flags: Flags): Promise<void> {
  const { store, model, id, host, size, execution, peakMemory, cpuTime, outOfMemory } = flags;
  const measured = (peakMemory ?? cpuTime ?? outOfMemory) !== undefined;
  const run = {
    ...{ id, host, size, execution, seconds },
    time: flags.time ?? Math.round(Date.now() - 1000 * seconds),
    outcome: flags.outcome ?? (outOfMemory ? 'killed' : 'ok'),
    signals: flags.feature,
    labels: flags.label,
    limitSeconds: flags.limit,
    usage: measured ? { peakMemory, cpuSeconds: cpuTime, outOfMemory } : undefined,
  };
  await withForerun({ store, model }, async (forerun) => {
    const added = await forerun.record(job, run);
    if (model) await forerun.setModel(job, model);
    if (!added) printError(`${job} already has a run with the id ${id}`);
  });
}
