// The two commands that change a history: `forget` and `rename`.
import type { Command } from 'commander';
import { ForerunError } from '../../core/errors.js';
import type { TupleStore } from '../../store/tuple-store.js';
import { count } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { SINCE_FLAG } from '../job-options.js';
import { instantArgument } from '../options.js';
import { print, printable, printError, printJson } from '../output.js';
import { readingStore, withStore } from '../with-store.js';

const SOME_RUNS = {
  before: flag('--before <instant>', 'only the runs that started before this ISO date', instantArgument),
  since: SINCE_FLAG,
  id: flag('--id <id>', 'only the run with this id, as `forerun history --all` shows it'),
};
const FLAGS = {
  ...SOME_RUNS,
  workload: flag('--workload', "delete a watched workload's samples instead").conflicts(
    Object.keys(SOME_RUNS),
  ),
  json: jsonFlag(),
};
type Flags = FlagsOf<typeof FLAGS>;

const HELP = `
Examples:
  forerun forget etl
  forerun forget etl --before 2026-06-01
  forerun forget etl --since 2h`;

const SHORT_ID = 8;

/** The start of a random id is enough to tell a job's runs apart. Any other is shown whole. */
export function shortId(id: string): string {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(id) ? id.slice(0, SHORT_ID) : id;
}

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description("delete a job's runs, and what was learnt from them")
    .argument('<name>', "the job's name")
    .addHelpText('after', HELP)
    .action(forget);
}

export function defineRename(command: Command): void {
  addFlags(command, { json: jsonFlag() })
    .description("give a job's runs to another name; if that job exists, the two histories become one")
    .argument('<name>', "the job's name")
    .argument('<new-name>', 'what it is called from now on')
    .action(rename);
}

async function forget(name: string, flags: Flags): Promise<void> {
  const { before, since, id, workload } = flags;
  const removed = await change(name, flags, async (store) =>
    workload
      ? store.forgetWorkload(name)
      : store.forget(name, { before, since, id: id && (await wholeId(store, name, id)) }),
  );
  if (flags.json) printJson({ removed });
  else print(`Deleted ${count(removed, workload ? 'sample' : 'run')} of ${printable(name)}`);
}

async function rename(job: string, to: string, flags: Flags): Promise<void> {
  const moved = await change(job, flags, (store) => store.rename(job, to));
  if (flags.json) printJson({ moved });
  else print(printable(`Moved ${count(moved, 'run')} from ${job} to ${to}`));
}

/** Fails unless the store has this job or workload. It creates no store, whose address may be mistyped. */
async function change(
  name: string,
  flags: Flags,
  work: (store: TupleStore) => Promise<number>,
): Promise<number> {
  const list = (store: TupleStore): Promise<{ name: string }[]> =>
    flags.workload ? store.workloads() : store.jobs();
  const known = await readingStore(flags.store, list, printError);
  if (known.some((entry) => entry.name === name)) return withStore(flags.store, work);
  throw new ForerunError('NOT_FOUND', `There is no ${flags.workload ? 'workload' : 'job'} named ${name}`);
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
