import type { Command } from 'commander';
import { OUTCOMES } from '../../core/run.js';
import { addFlags, flag, type FlagsOf } from '../flags.js';
import { modelFlag, RUN_FLAGS } from '../job-options.js';
import { bytesArgument, durationOrZero, instantArgument } from '../options.js';
import { printError } from '../output.js';
import { withForerun } from '../with-store.js';

const FLAGS = {
  ...RUN_FLAGS,
  peakMemory: flag(
    '--peak-memory <bytes>',
    'the most memory that it used, such as 512M or 4G',
    bytesArgument,
  ),
  cpuSeconds: flag('--cpu-time <duration>', 'its CPU time, summed over all cores', durationOrZero),
  outOfMemory: flag('--out-of-memory', 'it was killed for lack of memory'),
  time: flag('--time <instant>', 'its start, as an ISO date (default: it has just ended)', instantArgument),
  host: flag('--host <name>', 'where it ran'),
  outcome: flag('--outcome <name>', 'how it ended (default: ok)', OUTCOMES),
  id: flag('--id <id>', 'an id for the run, so that recording it again adds nothing'),
  model: modelFlag(),
};

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('add a run that happened elsewhere')
    .argument('<job>', "the job's name")
    .argument('<duration>', 'how long it took, such as 90, 1.5h or 01:30:00', durationOrZero)
    .addHelpText('after', '\nExample:\n  forerun record etl 754 --size 5e9 --host worker-2')
    .action(record);
}

async function record(job: string, seconds: number, flags: FlagsOf<typeof FLAGS>): Promise<void> {
  const { store, model, peakMemory, cpuSeconds, outOfMemory, ...given } = flags;
  const measured = (peakMemory ?? cpuSeconds ?? outOfMemory) !== undefined;
  await withForerun({ store, model }, async (forerun) => {
    const added = await forerun.record(job, {
      seconds,
      time: Math.round(Date.now() - 1000 * seconds),
      outcome: outOfMemory ? 'killed' : 'ok',
      usage: measured ? { peakMemory, cpuSeconds, outOfMemory } : undefined,
      ...given,
    });
    if (model) await forerun.setModel(job, model);
    if (!added) printError(`${job} already has a run with the id ${flags.id}`);
  });
}
