import { type Command, Option } from 'commander';
import { ForerunError } from '../../core/errors.js';
import { count } from '../describe.js';
import { instantArgument, jsonOption, storeOption } from '../options.js';
import { print, printable, printJson } from '../output.js';
import { readingStore, withStore } from '../with-store.js';

interface Flags {
  before?: number;
  id?: string;
  workload?: boolean;
  json?: boolean;
  store?: string;
}

export function define(command: Command): void {
  command
    .description("delete a job's runs, and what was learnt from them")
    .argument('<name>', "the job's name")
    .option('--before <instant>', 'only the runs that started before this ISO date', instantArgument)
    .option('--id <id>', 'only the run with this id')
    .addOption(
      new Option('--workload', "delete a watched workload's samples instead").conflicts(['before', 'id']),
    )
    .addOption(jsonOption())
    .addOption(storeOption())
    .addHelpText('after', '\nExamples:\n  forerun forget etl\n  forerun forget etl --before 2026-06-01')
    .action(forget);
}

async function forget(name: string, { before, id, workload, json, store: address }: Flags): Promise<void> {
  // Looked up without creating the store, whose address may be mistyped.
  const known = await readingStore<{ name: string }[]>(address, (store) =>
    workload ? store.workloads() : store.jobs(),
  );
  if (!known.some((entry) => entry.name === name))
    throw new ForerunError('NOT_FOUND', `There is no ${workload ? 'workload' : 'job'} named ${name}`);
  const removed = await withStore(address, (store) =>
    workload ? store.forgetWorkload(name) : store.forget(name, { before, id }),
  );
  if (json) printJson({ removed });
  else print(`Deleted ${count(removed, workload ? 'sample' : 'run')} of ${printable(name)}`);
}
