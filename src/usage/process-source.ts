import { hostname } from 'node:os';
import { posix } from 'node:path';
import { checkInteger, checkList, ifGiven } from '../core/checks.js';
import { codeOf, ForerunError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { readText } from '../system/kernel-files.js';
import { listProcesses, type ProcessStat, readProcessStat, treeOf } from '../system/process-tree.js';
import { cpusAt } from './cpus.js';
import { treeMeter } from './process-tree.js';
import { checkFileRoot, type Meter, perSecond, TICK_SECONDS } from './sampling.js';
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

interface Tree {
  root: ProcessStat;
  name: string;
  meter: Meter;
}

/** A process that uses this many cores over a step is worth watching. */
const BUSY_CORES = 0.1;

/**
 * Finds process trees for an `Agent`, and follows each until its last process ends. A workload's kind is its
 * program's name, and its id is `NAME-PID@HOST`. Needs Linux.
 * @throws `NOT_FOUND` if a process that is named does not exist.
 */
export function processTrees(options: ProcessTreesOptions = {}): WorkloadSource {
  const fileRoot = checkFileRoot(
    checkOptions('processTrees', options, ['pids', 'childrenOf', 'fileRoot']).fileRoot ?? '/',
  );
  const [pids, parents] = (['pids', 'childrenOf'] as const).map((name) =>
    ifGiven(options[name], (list) =>
      checkList(name, list).map((pid) => statOf(checkInteger(name, pid, 1), fileRoot)),
    ),
  );
  const busy = pids || parents ? undefined : busyFinder(fileRoot);
  const trees = new Map<number, Tree>();
  const folderOf = (pid: number): string => posix.join(fileRoot, `proc/${pid}`);
  const isSame = (known: ProcessStat): boolean =>
    readProcessStat(known.pid, fileRoot)?.startTicks === known.startTicks;

  const read = (host: string): FoundWorkload[] => {
    const found: FoundWorkload[] = [];
    const describe = ({ root, name }: Tree, use?: FoundWorkload['use']): void => {
      // Once the root has ended, its PID may be given to a stranger, and the orphans cannot be pinned through it.
      const handle = isSame(root) ? { pid: root.pid, cpus: cpusAt(folderOf(root.pid)) } : { pinned: true };
      found.push({ id: `${name}-${root.pid}@${host}`, kind: name, use, ...handle });
    };
    for (const [pid, tree] of trees) {
      const use = tree.meter();
      if (use) describe(tree, use);
      else trees.delete(pid);
    }
    const living = parents?.filter(isSame).map(({ pid }) => pid) ?? [];
    const children =
      living.length > 0 ? everyProcess(fileRoot).filter(({ parent }) => living.includes(parent)) : [];
    for (const root of busy?.([...trees.keys()]) ?? [
      ...(pids?.splice(0).filter(isSame) ?? []),
      ...children,
    ]) {
      if (trees.has(root.pid) || root.state === 'Z' || root.pid === process.pid) continue;
      try {
        const name = readText(`${folderOf(root.pid)}/comm`)?.trim() || 'process';
        const tree = { root, name, meter: perSecond(treeMeter(root.pid, fileRoot)) };
        trees.set(root.pid, tree);
        describe(tree);
      } catch (error) {
        if (codeOf(error) !== 'NOT_FOUND') throw error;
      }
    }
    return found;
  };
  return { read: async ({ host = hostname() }: { host?: string } = {}) => read(host) };
}

function isKernelThread({ residentPages }: ProcessStat): boolean {
  return residentPages === 0;
}

function statOf(pid: number, fileRoot: string): ProcessStat {
  const stat = readProcessStat(pid, fileRoot);
  if (stat) return stat;
  throw new ForerunError('NOT_FOUND', `no process has PID ${pid}, or it is hidden from this user`);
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
      if (used < leastTicks || isKernelThread(each) || each.pid === process.pid) return false;
      const tree = treeOf(processes, [each.pid]);
      if (tree.some((member) => taken.has(member))) return false;
      for (const member of tree) taken.add(member);
      return true;
    });
  };
}
