import { hostname } from 'node:os';
import { posix } from 'node:path';
import { checkPath } from '../core/checks.js';
import { attempt, ForerunError } from '../core/errors.js';
import { orDefault, readOptions } from '../core/options.js';
import { integer, list, optional } from '../core/shapes.js';
import { cpusAt, readText, TICK_SECONDS } from '../system/kernel-files.js';
import { listProcesses, type ProcessStat, readProcessStat, treeOf } from '../system/process-tree.js';
import { noSuchProcess, treeMeter } from './process-tree.js';
import { type Meter, perSecond } from './sampling.js';
import type { FoundWorkload, WorkloadSource } from './source.js';

/** Which processes {@link processTrees} finds. With neither `pids` nor `childrenOf`, every one that gets busy. */
export interface ProcessTreesOptions {
  /** Each of these, with its descendants, is a workload. */
  pids?: readonly number[];
  /** So is each child that one of these has, now or later. */
  childrenOf?: readonly number[];
  /** Stands in for `/`, as for the collectors. */
  fileRoot?: string;
}

/** A process that uses this many cores over a step is worth watching. */
const BUSY_CORES = 0.1;

/**
 * Finds process trees for an `Agent`, and follows each until its last process ends. A workload's kind is its
 * program's name, and its id is `NAME-PID@HOST`. Needs Linux.
 * @throws `NOT_FOUND` if a process that is named does not exist.
 */
export function processTrees(options: ProcessTreesOptions = {}): WorkloadSource {
  const { fileRoot, ...named } = readOptions('processTrees', options, {
    pids: optional(list(integer(1))),
    childrenOf: optional(list(integer(1))),
    fileRoot: orDefault(checkPath, '/'),
  });
  const statOf = (pid: number): ProcessStat => readProcessStat(pid, fileRoot) ?? noSuchProcess(pid);
  const isSame = (known: ProcessStat): boolean =>
    readProcessStat(known.pid, fileRoot)?.startTicks === known.startTicks;
  const pids = named.pids?.map(statOf) ?? [];
  const parents = named.childrenOf?.map(statOf) ?? [];
  const findNamed = (): ProcessStat[] => {
    const living = parents.filter(isSame).map(({ pid }) => pid);
    const others = living.length > 0 ? everyProcess(fileRoot) : [];
    return [...pids.splice(0).filter(isSame), ...others.filter(({ parent }) => living.includes(parent))];
  };
  const findRoots = named.pids || named.childrenOf ? findNamed : busyFinder(fileRoot);
  const trees = new Map<number, { root: ProcessStat; kind: string; meter: Meter }>();

  const read = (host: string): FoundWorkload[] => {
    const folderOf = (pid: number): string => posix.join(fileRoot, `proc/${pid}`);
    const uses = new Map([...trees].map(([pid, { meter }]) => [pid, meter()]));
    for (const [pid, use] of uses) if (!use) trees.delete(pid);
    for (const root of findRoots([...trees.keys()])) {
      if (trees.has(root.pid) || root.state === 'Z' || root.pid === process.pid) continue;
      const kind = readText(`${folderOf(root.pid)}/comm`)?.trim() || 'process';
      // A process that has just ended cannot be opened.
      const meter = attempt(() => perSecond(treeMeter(root.pid, fileRoot)));
      if (meter) trees.set(root.pid, { root, kind, meter });
    }
    return [...trees].map(([pid, { root, kind }]) => {
      // Once the root has ended, its PID may be given to a stranger, and the orphans cannot be pinned through it.
      const handle = isSame(root) ? { pid, cpus: cpusAt(folderOf(pid)) } : { pinned: true };
      return { id: `${kind}-${pid}@${host}`, kind, use: uses.get(pid), ...handle };
    });
  };
  return { read: async ({ host = hostname() }: { host?: string } = {}) => read(host) };
}

function everyProcess(fileRoot: string): ProcessStat[] {
  const processes = listProcesses(fileRoot);
  if (processes) return processes;
  throw new ForerunError('UNSUPPORTED', "finding processes needs Linux's procfs");
}

/** A function that gives the processes that were busy since its last call, and whose trees share nothing with `roots`'. */
function busyFinder(fileRoot: string): (roots: number[]) => ProcessStat[] {
  let last = { readAt: 0, ticks: new Map<string, number>() };
  const keyOf = ({ pid, startTicks }: ProcessStat): string => `${pid}@${startTicks}`;
  return (roots) => {
    const before = last;
    const processes = everyProcess(fileRoot);
    last = {
      readAt: performance.now(),
      ticks: new Map(processes.map((each) => [keyOf(each), each.ownTicks])),
    };
    const leastTicks = (BUSY_CORES * (last.readAt - before.readAt)) / 1000 / TICK_SECONDS;
    const taken = new Set(treeOf(processes, roots));
    return processes.filter((each) => {
      const used = each.ownTicks - (before.ticks.get(keyOf(each)) ?? Infinity);
      const isKernelThread = each.residentPages === 0;
      if (used < leastTicks || isKernelThread || each.pid === process.pid) return false;
      const tree = treeOf(processes, [each.pid]);
      if (tree.some((member) => taken.has(member))) return false;
      for (const member of tree) taken.add(member);
      return true;
    });
  };
}
