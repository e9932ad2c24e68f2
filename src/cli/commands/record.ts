import { type Command, Option } from 'commander';
import { type Outcome, OUTCOMES } from '../../core/run.js';
import type { ModelName } from '../../runtime/catalog.js';
import { featureOption, modelOption, sizeOption, withForerun } from '../job-options.js';
import { durationArgument, instantArgument, storeOption } from '../options.js';
import { printError } from '../output.js';

interface Flags {
  size?: number;
  feature?: Record<string, number>;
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

async function record(
  job: string,
  seconds: number,
  { store, model, feature, ...flags }: Flags,
): Promise<void> {
  const time = flags.time ?? Math.round(Date.now() - 1000 * seconds);
  await withForerun({ store, model }, async (forerun) => {
    const added = await forerun.record(job, { ...flags, time, seconds, signals: feature });
    if (model) await forerun.setModel(job, model);
    if (!added) printError(`${job} already has a run with the id ${flags.id}`);
  });
}
