import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { messageOf } from '../../core/errors.js';
import { formatInstant, formatPercent } from '../../core/format.js';
import {
  importFile,
  type ImportOptions,
  type ImportSummary,
  refuseOwnFile,
} from '../../files/import-file.js';
import { listed } from '../../files/problems.js';
import { refreshPool } from '../../jobs/history/first-runs/pool-history.js';
import { refreshSnapshot } from '../../jobs/history/job-history.js';
import { invalid } from '../../core/checks.js';
import { count } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { print, printable, printError, printJson } from '../output.js';
import { READER_FLAGS, readOptionsOf } from '../reader-options.js';
import { readingStore, withStore } from '../with-store.js';

const FLAGS = {
  dryRun: flag('--dry-run', 'read and check the file, and store nothing'),
  learn: flag('--no-learn', 'only store the runs; each predict then learns them anew until the job has run'),
  quiet: flag('--quiet', 'show no progress'),
  json: jsonFlag(),
  ...READER_FLAGS,
};
type Flags = FlagsOf<typeof FLAGS>;

const HELP = `
Runs:  CSV, TSV, JSON, JSON Lines, Slurm sacct, Nextflow, Snakemake, Airflow, dbt, Kubernetes Jobs and pods, Argo,
       GitHub Actions, Jenkins, Buildkite, CircleCI, GNU parallel, hyperfine, the Standard Workload Format.
Usage: CSV (Grafana, VM traces), Prometheus and CloudWatch JSON, docker stats, sadf -d, sar, pidstat, vmstat, dstat.
The format is told from the content. An import is all or nothing, and repeating it adds nothing.`;

const COPYING_FLAGS = ['json', 'quiet', 'learn'];
const SQLITE_MAGIC = 'SQLite format 3\0';
/** A shorter history is learnt in a moment by whoever needs it. */
const LONG_HISTORY_RUNS = 1000;
const REDRAW = '\r\x1b[K';
const PROGRESS_MS = { terminal: { first: 500, next: 200 }, log: { first: 3000, next: 10_000 } };

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('add runs or usage from a file, or copy another store in')
    .argument('<file>', 'a file, - for standard input, or the address of a store')
    .addHelpText('after', HELP)
    .action(async (file: string, flags: Flags) => ((await isStore(file)) ? copy : add)(file, flags));
}

/** Asked before any store is open, since closing a descriptor on a SQLite file drops the process's locks on it. */
async function isStore(address: string): Promise<boolean> {
  if (/^postgres(ql)?:/i.test(address)) return true;
  if (!(await stat(address).catch(() => undefined))?.isFile()) return false;
  const start = createReadStream(address, { end: SQLITE_MAGIC.length - 1 });
  return (await text(start).catch(() => '')) === SQLITE_MAGIC;
}

async function copy(address: string, flags: Flags): Promise<void> {
  const [, unfit] = Object.entries(FLAGS).find(([key]) => key in flags && !COPYING_FLAGS.includes(key)) ?? [];
  if (unfit) throw invalid('The flags for copying a whole store', '--store or --json', unfit.long);
  const { counts, jobs } = await withStore(flags.store, async (store) => {
    await refuseOwnFile(store, address);
    return readingStore(address, async (other) => ({
      counts: await store.copyFrom(other),
      jobs: await other.jobs(),
    }));
  });
  if (flags.json) printJson({ format: 'store', ...counts });
  else print(`Copied the store: ${counts.added} runs and samples added, ${counts.known} already there.`);
  await learn(jobs, flags);
}

async function add(file: string, flags: Flags): Promise<void> {
  const { dryRun, json, quiet } = flags;
  const progress = quiet ? undefined : progressLine();
  const options = { ...readOptionsOf(flags), dryRun, onProgress: progress?.show };
  const summary = await withStore(dryRun ? ':memory:' : flags.store, (store) =>
    importFile(store, file, options).finally(progress?.clear),
  );
  if (json) printJson(summary);
  else print(describe(summary, dryRun).map(printable).join('\n'));
  if (!dryRun && summary.holds === 'runs') await learn(summary.names, flags);
}

/** The runs are stored by now and snapshots are a cache, so trouble here is only a warning. */
async function learn(jobs: { name: string }[], flags: Flags): Promise<void> {
  if (!flags.learn) return;
  const names = new Set(jobs.map(({ name }) => name));
  await withStore(flags.store, async (store) => {
    for (const { name, runs } of await store.jobs()) {
      if (!names.has(name) || runs < LONG_HISTORY_RUNS) continue;
      if (!flags.quiet) printError(`learning the ${runs} runs of ${name}`);
      await refreshSnapshot(store, name);
    }
    await refreshPool(store);
  }).catch((error: unknown) =>
    printError(`warning: ${messageOf(error)}; the runs are stored, and will be learnt later`),
  );
}

/** One line that is redrawn on a terminal, and a line every ten seconds in a log. */
function progressLine(): { show: ImportOptions['onProgress']; clear: () => void } {
  const { isTTY } = process.stderr;
  const { first, next } = isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log;
  let due = performance.now() + first;
  let shown = '';
  return {
    show({ entries, fraction }) {
      const line =
        fraction === 1 ? 'read the file, storing' : `read ${entries} rows, ${formatPercent(fraction, 0)}`;
      if (line === shown || (performance.now() < due && !(shown && fraction === 1))) return;
      due = performance.now() + next;
      shown = line;
      process.stderr.write(isTTY ? `${REDRAW}forerun: ${line}` : `forerun: ${line}\n`);
    },
    clear: () => void (isTTY && shown && process.stderr.write(REDRAW)),
  };
}

function describe(summary: ImportSummary, dryRun?: boolean): string[] {
  const { format, holds, read, added, known, unsuccessful, names, from, to, skipped, notes } = summary;
  const [entry, owner] = holds === 'runs' ? ['run', 'job'] : ['sample', 'workload'];
  const span = from === undefined ? '' : `, ${formatInstant(from)} to ${formatInstant(to!)}`;
  const lines = [
    `Read ${count(read, entry)} (${format})${span}.`,
    `${count(names.length, owner)}: ${listed(names.map(({ name }) => name))}`,
  ];
  if (unsuccessful > 0)
    lines.push(`${count(unsuccessful, 'run')} did not succeed: kept, but not taken as a run time.`);
  for (const { reason, rows, first } of skipped)
    lines.push(`Skipped ${count(rows, 'row')}: ${reason}${first && ` (first: ${first})`}.`);
  const stored = `Added ${count(added, entry)}${known > 0 ? `; the store had ${known} already` : ''}.`;
  return [...lines, ...notes, dryRun ? 'Nothing was stored.' : stored];
}
