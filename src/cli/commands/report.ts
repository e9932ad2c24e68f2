import { chmod, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { refuseOwnFile } from '../../files/import-file.js';
import { renderReport } from '../../report/render-report.js';
import { instantArgument, positiveInteger, storeOption } from '../options.js';
import { print, printError } from '../output.js';
import { readingStore } from '../with-store.js';

interface Flags {
  out: string;
  job?: string[];
  workload?: string[];
  since?: number;
  limit?: number;
  title?: string;
  store?: string;
}

const collect = (name: string, earlier: string[] = []): string[] => [...earlier, name];

export function define(command: Command): void {
  command
    .description('draw the jobs and workloads in one HTML file that needs no network')
    .option('--out <file>', 'where to write it; - for standard output', 'forerun-report.html')
    .option('--job <name>', 'only this job; may be repeated', collect)
    .option('--workload <name>', 'only this workload; may be repeated', collect)
    .option('--since <when>', 'only from this ISO date on, or from this long ago (12h, 7d)', instantArgument)
    .option(
      '--limit <count>',
      'the most runs or samples of each, the newest (default: 100000)',
      positiveInteger,
    )
    .option('--title <text>', "the page's heading")
    .addOption(storeOption())
    .action(report);
}

async function report({ out, job, workload, since, limit, title, store: address }: Flags): Promise<void> {
  const html = await readingStore(address, async (store) => {
    await refuseOwnFile(store, out);
    return renderReport(store, { jobs: job, workloads: workload, since, limit, title });
  });
  if (out === '-') return print(html.trimEnd());
  try {
    await replaceFile(out, html);
  } catch (cause) {
    throw new ForerunError('INVALID_FILE', `The report cannot be written to ${out} (${messageOf(cause)})`, {
      cause,
    });
  }
  printError(`wrote ${out}`);
}

/** A full disk leaves the earlier file as it was. A link is followed, and a device or pipe is written to. */
async function replaceFile(path: string, text: string): Promise<void> {
  const earlier = await stat(path).catch(() => undefined);
  if (earlier && !earlier.isFile()) return writeFile(path, text);
  const target = earlier ? await realpath(path) : path;
  const draft = `${target}.${process.pid}.tmp`;
  try {
    await writeFile(draft, text, { flag: 'wx', flush: true, mode: earlier?.mode });
    if (earlier) await chmod(draft, earlier.mode);
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    // A file may be writable in a folder that is not, or be mounted by itself.
    if (!earlier || !['EACCES', 'EBUSY', 'EROFS'].includes(codeOf(error) ?? '')) throw error;
    await writeFile(target, text);
  }
}
