import { type Command, Option } from 'commander';
import { ForerunError } from '../../core/errors.js';
import type { TupleStore } from '../../store/tuple-store.js';
import { count } from '../describe.js';
import { instantArgument, jsonOption, storeOption } from '../options.js';
import { print, printable, printJson } from '../output.js';
import { requireNamed, withStore } from '../with-store.js';

interface Flags {
  before?: number;
  since?: number;
  id?: string;
  workload?: boolean;
  json?: boolean;
  store?: string;
}

const SHORT_ID = 8;

/** The start of a random id is enough to tell a job's runs apart. Any other is shown whole. */
export function shortId(id: string): string {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(id) ? id.slice(0, SHORT_ID) : id;
}

export function define(command: Command): void {
  command
    .description("delete a job's runs, and what was learnt from them")
    .argument('<name>', "the job's name")
    .option('--before <instant>', 'only the runs that started before this ISO date', instantArgument)
    .option(
      '--since <when>',
      'only the runs from this ISO date on, or from this long ago (12h, 7d)',
      instantArgument,
    )
    .option('--id <id>', 'only the run with this id, as `forerun history --all` shows it')
    .addOption(
      new Option('--workload', "delete a watched workload's samples instead").conflicts([
        'before',
        'since',
        'id',
      ]),
    )
    .addOption(jsonOption())
    .addOption(storeOption())
    .addHelpText(
      'after',
      '\nExamples:\n  forerun forget etl\n  forerun forget etl --before 2026-06-01\n  forerun forget etl --since 2h',
    )
    .action(forget);
}

async function forget(
  name: string,
  { before, since, id, workload, json, store: address }: Flags,
): Promise<void> {
  await requireNamed(address, workload ? 'workload' : 'job', name);
  const removed = await withStore(address, async (store) =>
    workload
      ? store.forgetWorkload(name)
      : store.forget(name, { before, since, id: id && (await wholeId(store, name, id)) }),
  );
  if (json) printJson({ removed });
  else print(`Deleted ${count(removed, workload ? 'sample' : 'run')} of ${printable(name)}`);
}

async function wholeId(store: TupleStore, job: string, given: string): Promise<string> {
  if (given.length !== SHORT_ID) return given;
  const ids: string[] = [];
  for await (const { id } of store.scan(job)) if (shortId(id) === given) ids.push(id);
  if (ids.length <= 1 || ids.includes(given)) return ids.length === 1 ? ids[0]! : given;
  throw new ForerunError(
    'INVALID_ARGUMENT',
    `Several ids start with ${given}. Give one of ${ids.join(', ')}`,
  );
}
