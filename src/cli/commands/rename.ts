import type { Command } from 'commander';
import { count } from '../describe.js';
import { jsonOption, storeOption } from '../options.js';
import { print, printable, printJson } from '../output.js';
import { requireNamed, withStore } from '../with-store.js';

export function define(command: Command): void {
  command
    .description("give a job's runs to another name; if that job exists, the two histories become one")
    .argument('<name>', "the job's name")
    .argument('<new-name>', 'what it is called from now on')
    .addOption(jsonOption())
    .addOption(storeOption())
    .action(rename);
}

async function rename(job: string, to: string, flags: { json?: boolean; store?: string }): Promise<void> {
  await requireNamed(flags.store, 'job', job);
  const moved = await withStore(flags.store, (store) => store.rename(job, to));
  if (flags.json) printJson({ moved });
  else print(printable(`Moved ${count(moved, 'run')} from ${job} to ${to}`));
}
