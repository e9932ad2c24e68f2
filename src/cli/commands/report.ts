import { chmodSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { refuseOwnFile } from '../../files/import-file.js';
import { renderReport } from '../../report/render-report.js';
import { replaceFile } from '../../system/file-system.js';
import { addFlags, flag, type FlagsOf } from '../flags.js';
import { SINCE_FLAG } from '../job-options.js';
import { positiveInteger, repeatable } from '../options.js';
import { print, printError } from '../output.js';
import { readingStore } from '../with-store.js';

const FLAGS = {
  out: flag('--out <file>', 'where to write it; - for standard output (default: forerun-report.html)'),
  jobs: flag('--job <name>', 'only this job; may be repeated', repeatable(String)),
  workloads: flag('--workload <name>', 'only this workload; may be repeated', repeatable(String)),
  since: SINCE_FLAG,
  limit: flag(
    '--limit <count>',
    'the most runs or samples of each, the newest (default: 100000)',
    positiveInteger,
  ),
  title: flag('--title <text>', "the page's heading"),
};

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('draw the jobs and workloads in one HTML file that needs no network')
    .action(report);
}

async function report(flags: FlagsOf<typeof FLAGS>): Promise<void> {
  const { out = 'forerun-report.html', store: address, ...options } = flags;
  const html = await readingStore(address, async (store) => {
    await refuseOwnFile(store, out);
    return renderReport(store, options);
  });
  if (out === '-') return print(html.trimEnd());
  try {
    writeOver(out, html);
  } catch (cause) {
    const message = `The report cannot be written to ${out} (${messageOf(cause)})`;
    throw new ForerunError('INVALID_FILE', message, { cause });
  }
  printError(`wrote ${out}`);
}

/** A full disk leaves the earlier file as it was. A link is followed, and a device or pipe is written to. */
function writeOver(path: string, text: string): void {
  const earlier = statSync(path, { throwIfNoEntry: false });
  if (earlier && !earlier.isFile()) return writeFileSync(path, text);
  try {
    replaceFile(earlier ? realpathSync(path) : path, text, { mode: earlier?.mode ?? 0o666, flush: true });
    if (earlier) chmodSync(path, earlier.mode);
  } catch (error) {
    // A file may be writable in a folder that is not, or be mounted by itself.
    if (!earlier || !['EACCES', 'EBUSY', 'EROFS'].includes(codeOf(error) ?? '')) throw error;
    writeFileSync(path, text);
  }
}
