import { Option } from 'commander';
import type { ForerunError } from '../core/errors.js';
import { Forerun } from '../jobs/forerun.js';
import type { ForerunOptions } from '../jobs/types.js';
import { MODEL_NAMES } from '../model/catalog.js';
import { durationArgument, nonNegativeNumber, numberArgument, pairsArgument } from './options.js';
import { printError } from './output.js';

/** The flags that say what kind of run is meant. */
export interface RunFlags {
  size?: number;
  feature?: Record<string, number>;
  label?: Record<string, string>;
  limit?: number;
}

export function sizeOption(): Option {
  return new Option('--size <number>', 'size of the input, in any one unit').argParser(nonNegativeNumber);
}

export function featureOption(): Option {
  return new Option(
    '--feature <name=number>',
    'a signal of your own that bears on the time; repeatable',
  ).argParser(
    pairsArgument(
      'NAME=NUMBER',
      numberArgument('NAME=NUMBER', () => true),
    ),
  );
}

export function labelOption(): Option {
  return new Option(
    '--label <name=value>',
    'what kind of run it is, such as branch=main; repeatable',
  ).argParser(pairsArgument('NAME=VALUE', String));
}

export function limitOption(): Option {
  return new Option('--limit <duration>', 'the time limit that a batch system gave it').argParser(
    durationArgument,
  );
}

export function executionOption(): Option {
  return new Option('--execution <id>', 'the execution of a pipeline that it is a step of');
}

export function modelOption(description: string): Option {
  return new Option('--model <name>', description).choices(MODEL_NAMES);
}

export function hostOption(): Option {
  return new Option('--host <name>', "this machine's name in the store (default: its host name)").env(
    'FORERUN_HOST',
  );
}

/** What {@link addProbeOptions} parses. */
export interface ProbeFlags {
  backend?: 'auto' | 'native' | 'js';
  preset?: 'quick' | 'paper';
  probeDir?: string;
  probeNetwork?: string;
}

export function addProbeOptions(command: { addOption(option: Option): unknown }): void {
  const options = [
    new Option('--probe-dir <folder>', 'where to probe the disk (default: the temporary folder)').env(
      'FORERUN_PROBE_DIR',
    ),
    new Option('--probe-network <host:port>', 'also probe the network to a `forerun probe --serve`').env(
      'FORERUN_PROBE_NETWORK',
    ),
    new Option('--preset <name>', 'size of the probes (default: quick)').choices(['quick', 'paper']),
    new Option('--backend <name>', 'probe code to use (default: auto)').choices(['auto', 'native', 'js']),
  ];
  for (const option of options) command.addOption(option);
}

/** The probe's code is loaded only when it is wanted. */
export async function probeFrom({
  backend,
  preset,
  probeDir,
  probeNetwork,
}: ProbeFlags): Promise<import('../probe/probe.js').Probe> {
  const { Probe } = await import('../probe/probe.js');
  return new Probe({ backend, preset, directory: probeDir || undefined, network: probeNetwork || undefined });
}

/** For commands that are about the store: a bad one is their error, so it is not also a warning. */
export async function withForerun<T>(
  options: ForerunOptions,
  work: (forerun: Forerun) => Promise<T>,
): Promise<T> {
  let opened = false;
  const onWarning = (warning: ForerunError): void =>
    void (opened && printError(`warning: ${warning.message}`));
  // An empty variable counts as unset.
  const forerun = await Forerun.open({
    ...options,
    store: options.store || undefined,
    host: options.host || undefined,
    onWarning,
  });
  opened = true;
  try {
    return await work(forerun);
  } finally {
    await forerun.close();
  }
}
