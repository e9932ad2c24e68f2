import { sum } from '../core/statistics.js';
import { fieldOf, readText } from '../system/kernel-files.js';
import type { ProcessStat } from '../system/process-tree.js';

/** The kernel takes about 10 ms a gigabyte to share out pages. After a slow reading, the figure stands for 100 times as long. */
const PACE = { slowMs: 20, restPerMs: 100 };
/** It stands for so many samples too, while the resident sets stay within this share. Writes to shared pages do not change those. */
const UNCHANGED = { samples: 10, share: 0.01 };

/**
 * A function that gives the bytes that a process tree holds. Forked processes share most of their pages, so each counts
 * its proportional share (PSS) of those that are not files. Of mapped files, which are mostly the same program, the
 * largest set counts.
 */
export function memoryMeter(proc: string): (members: readonly ProcessStat[]) => number | undefined {
  const pageSize = pageBytes(proc);
  let last = { bytes: 0, pages: 0, uses: 0, until: -Infinity };
  return (members) => {
    const living = members.filter(({ residentPages }) => residentPages !== 0);
    const pages = sum(living.map(({ residentPages }) => residentPages));
    if (Number.isNaN(pages)) return undefined;
    if (living.length <= 1) return pages * pageSize;
    const start = performance.now();
    const isUnchanged =
      Math.abs(pages - last.pages) <= UNCHANGED.share * pages && ++last.uses < UNCHANGED.samples;
    if (isUnchanged || start < last.until) return last.bytes;
    let [ownKib, fileKib] = [0, 0];
    for (const { pid, residentPages } of living) {
      const rollup = readText(`${proc}/${pid}/smaps_rollup`);
      const anonymous = fieldOf(rollup, 'Pss_Anon');
      // Older kernels do not split the share by kind, and another user's process shows only its resident set.
      if (anonymous === undefined) ownKib += fieldOf(rollup, 'Pss') ?? (residentPages * pageSize) / 1024;
      else {
        ownKib += anonymous + (fieldOf(rollup, 'Pss_Shmem') ?? 0);
        fileKib = Math.max(fileKib, fieldOf(readText(`${proc}/${pid}/status`), 'RssFile') ?? 0);
      }
    }
    const ms = performance.now() - start;
    last = {
      bytes: 1024 * (ownKib + fileKib),
      pages,
      uses: 0,
      until: ms > PACE.slowMs ? start + PACE.restPerMs * ms : -Infinity,
    };
    return last.bytes;
  };
}

/** Node has no call for the page size, which is 16 or 64 KiB on some Arm kernels. Our own size is told in both units. */
function pageBytes(proc: string): number {
  const bytes = 1024 * (fieldOf(readText(`${proc}/self/status`), 'VmSize') ?? NaN);
  const pages = parseInt(readText(`${proc}/self/statm`) ?? '', 10);
  return 2 ** Math.round(Math.log2(bytes / pages)) || 4096;
}
