import { basename } from 'node:path';
import { readText } from '../../system/kernel-files.js';
import { resourceLimit } from '../../system/resource-limits.js';

/**
 * Node raises the soft limit of open files, and forgets which signals were ignored, before any of our code runs.
 * This reads both back from the parent process, where Linux shows it.
 */
export function inheritedSettings(): { openFiles?: number; ignoreHangup: boolean } {
  const own = resourceLimit('open files', process.pid);
  const parents = resourceLimit('open files', process.ppid);
  // Under another hard limit, the limits were set after the parent had made this process.
  const openFiles = parents?.hard === own?.hard && Number.isFinite(parents?.soft) ? parents?.soft : undefined;
  // SIGHUP is the lowest bit of the mask.
  const parentIgnores = /^SigIgn:\s*\w*[13579bdf]$/m.test(readText(`/proc/${process.ppid}/status`) ?? '');
  // `nohup` replaces itself with its command, but bash and zsh name the program that they started in `_`.
  return { openFiles, ignoreHangup: parentIgnores || basename(process.env._ ?? '') === 'nohup' };
}
