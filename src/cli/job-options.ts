// The flags that several commands share.
import { MODEL_NAMES, type ModelName } from '../model/catalog.js';
import type { Probe } from '../probe/probe.js';
import { type Flag, flag, type FlagsOf, valuesOf } from './flags.js';
import {
  anyNumber,
  durationArgument,
  instantArgument,
  nonNegativeNumber,
  pairsArgument,
  stepArgument,
} from './options.js';

export function modelFlag(help = "the job's learner, from now on"): Flag<ModelName> {
  return flag('--model <name>', help, MODEL_NAMES);
}

export const HOST_FLAG = flag(
  '--host <name>',
  "this machine's name in the store (default: its host name)",
).env('FORERUN_HOST');

export const SINCE_FLAG = flag(
  '--since <when>',
  'only from this ISO date on, or from this long ago (12h, 7d)',
  instantArgument,
);

export const SAMPLING_FLAGS = {
  stepSeconds: flag('--step <duration>', 'time between samples, such as 500ms (default: 3s)', stepArgument),
  retentionSeconds: flag(
    '--retention <duration>',
    'how long samples are kept (default: 7d)',
    durationArgument,
  ),
};

/** What kind of run is meant. */
export const CONDITION_FLAGS = {
  size: flag('--size <number>', 'size of the input, in any one unit', nonNegativeNumber),
  signals: flag(
    '--feature <name=number>',
    'a signal of your own that bears on the time; repeatable',
    pairsArgument('NAME=NUMBER', anyNumber),
  ),
  labels: flag(
    '--label <name=value>',
    'what kind of run it is, such as branch=main; repeatable',
    pairsArgument('NAME=VALUE', String),
  ),
  limitSeconds: flag('--limit <duration>', 'the time limit that a batch system gave it', durationArgument),
};

export const RUN_FLAGS = {
  ...CONDITION_FLAGS,
  execution: flag('--execution <id>', 'the execution of a pipeline that it is a step of'),
};

export const PROBE_FLAGS = {
  directory: flag('--probe-dir <folder>', 'where to probe the disk (default: the temporary folder)').env(
    'FORERUN_PROBE_DIR',
  ),
  network: flag('--probe-network <host:port>', 'also probe the network to a `forerun probe --serve`').env(
    'FORERUN_PROBE_NETWORK',
  ),
  preset: flag('--preset <name>', 'size of the probes (default: quick)', ['quick', 'paper']),
  backend: flag('--backend <name>', 'probe code to use (default: auto)', ['auto', 'native', 'js']),
};

/** The probe's code is loaded only when it is wanted. */
export async function probeFrom(flags: FlagsOf<typeof PROBE_FLAGS>): Promise<Probe> {
  const { Probe } = await import('../probe/probe.js');
  return new Probe(valuesOf(PROBE_FLAGS, flags));
}
