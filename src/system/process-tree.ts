import { posix } from 'node:path';
import { isatty } from 'node:tty';
import { groupBy } from '../core/statistics.js';
import { listIds, readText } from './kernel-files.js';

/** The fields of `/proc/PID/stat` that forerun uses. Times are in clock ticks. */
export interface ProcessStat {
  pid: number;
  /** `Z` and `X` have ended. */
  state: string;
  parent: number;
  group: number;
  /** The foreground process group of its terminal; −1 without a terminal. */
  foregroundGroup: number;
  ownTicks: number;
  /** Time of the children it has reaped. */
  reapedTicks: number;
  /** Tells a reused PID apart. */
  startTicks: number;
  threads: number;
  residentPages: number;
}

/** The last field used. Less than half of the line is split, which a collector feels. */
const LAST_FIELD = 24;

export function parseProcessStat(text: string | undefined): ProcessStat | undefined {
  // The name, in brackets, may itself hold spaces and brackets.
  const nameEnd = text?.lastIndexOf(')') ?? -1;
  if (text === undefined || nameEnd < 0) return undefined;
  const fields = text.slice(nameEnd + 2).split(' ', LAST_FIELD - 2);
  const field = (numberInManual: number): number => Number(fields[numberInManual - 3]);
  if (!Number.isFinite(field(22))) return undefined;
  return {
    pid: parseInt(text, 10),
    state: fields[0]!,
    parent: field(4),
    group: field(5),
    foregroundGroup: field(8),
    ownTicks: field(14) + field(15),
    reapedTicks: field(16) + field(17),
    startTicks: field(22),
    threads: field(20),
    residentPages: field(24),
  };
}

export function readProcessStat(pid: number, fileRoot = '/'): ProcessStat | undefined {
  return parseProcessStat(readText(posix.join(fileRoot, `proc/${pid}/stat`)));
}

/** Whether this process gets its terminal's keys. Without procfs, whether it has a terminal. */
export function inForeground(): boolean {
  const stat = readProcessStat(process.pid);
  return stat ? stat.group === stat.foregroundGroup : isatty(2);
}

/** Every process in procfs, or undefined on a system without it. */
export function listProcesses(fileRoot = '/'): ProcessStat[] | undefined {
  return listIds(posix.join(fileRoot, 'proc'))?.flatMap((pid) => readProcessStat(pid, fileRoot) ?? []);
}

/** The processes named by `roots` and all their descendants, parents before their children. */
export function treeOf<T extends { pid: number; parent: number }>(processes: T[], roots: number[]): T[] {
  const children = groupBy(processes, ({ parent }) => parent);
  const rootPids = new Set(roots);
  const tree = new Set(processes.filter(({ pid }) => rootPids.has(pid)));
  for (const member of tree) for (const child of children.get(member.pid) ?? []) tree.add(child);
  return [...tree];
}
