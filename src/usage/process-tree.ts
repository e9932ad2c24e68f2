import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import { checkInteger } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Sample } from '../core/sample.js';
import { waitedSeconds } from '../system/cpus.js';
import { increase, TICK_SECONDS } from '../system/kernel-files.js';
import { collect, type CollectOptions, type Meter, scaled } from './sampling.js';
import { memoryMeter } from './tree-memory.js';
import { type Member, TreeReader } from './tree-reader.js';

/** The least share of a step's CPU that living processes must have used for their waiting to speak for the tree. */
const LEAST_SEEN_SHARE = 0.1;

/**
 * Samples a process and all its descendants, such as a QEMU guest, until the last of them ends. Children that
 * are born and reaped between two samples count too. Needs Linux.
 */
export function collectProcessTree(pid: number, options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  checkInteger('pid', pid, 1);
  return collect('collectProcessTree', (fileRoot) => treeMeter(pid, fileRoot), options);
}

export function treeMeter(pid: number, fileRoot: string): Meter {
  const proc = posix.join(fileRoot, 'proc');
  if (!existsSync(proc))
    throw new ForerunError('UNSUPPORTED', `watching a process needs Linux's procfs at ${proc}`);
  const reader = new TreeReader(pid, proc);
  let last = reader.read();
  if (last.members.size === 0) noSuchProcess(pid);
  const memoryOf = memoryMeter(proc);
  return () => {
    const before = last;
    last = reader.read();
    const members = [...last.members.values()];
    // A process whose first thread has ended shows as a zombie while the others run.
    if (members.every(({ state, threads }) => state === 'Z' && threads <= 1)) return undefined;
    const { ownTicks, reapedTicks, ioBytes } = accountTree(before.members, last.members);
    const used = { io: ioBytes, memory: memoryOf(members) };
    if (ownTicks === undefined || reapedTicks === undefined) return used;
    // The kernel forgets how long a process waited when it ends, so the reaped are taken to have waited as the living did.
    const seenShare = reapedTicks === 0 ? 1 : ownTicks / (ownTicks + reapedTicks);
    const waited = waitedSeconds(before.waits, last.waits, before.waits.size > 0);
    return {
      ...used,
      cpu: (ownTicks + reapedTicks) * TICK_SECONDS,
      waiting: seenShare >= LEAST_SEEN_SHARE ? scaled(waited, 1 / seenShare) : undefined,
    };
  };
}

export function noSuchProcess(pid: number): never {
  throw new ForerunError('NOT_FOUND', `no process has PID ${pid}, or it is hidden from this user`);
}

/** What a tree used between two readings. */
interface Account {
  /** CPU of the processes that are still there. */
  ownTicks: number;
  /** CPU of those reaped in between, less what earlier steps counted. */
  reapedTicks: number;
  ioBytes: number;
}

const UNBORN = { ownTicks: 0, reapedTicks: 0, ioBytes: 0 };

/**
 * Reaping moves a child's whole life to its parent's counters, so what was counted while it lived is taken off
 * again. A child that was not waited for, or that init reaped, moves nothing, and nothing is taken off.
 */
export function accountTree(before: Map<number, Member>, after: Map<number, Member>): Partial<Account> {
  const survives = ({ pid, startTicks }: Member): boolean => after.get(pid)?.startTicks === startTicks;
  // NaN stands for unknown here, so that it spreads through the sums.
  const gains = new Map<number, Account>();
  for (const member of after.values()) {
    const earlier = before.get(member.pid);
    const start = earlier && survives(earlier) ? earlier : UNBORN;
    gains.set(member.pid, {
      ownTicks: increase(start.ownTicks, member.ownTicks) ?? NaN,
      reapedTicks: increase(start.reapedTicks, member.reapedTicks) ?? NaN,
      ioBytes: increase(start.ioBytes, member.ioBytes) ?? NaN,
    });
  }
  const lifeTicks = (member: Member): number => member.ownTicks + member.reapedTicks;
  const departed = [...before.values()].filter((member) => !survives(member));
  for (const member of departed.sort((a, b) => lifeTicks(b) - lifeTicks(a))) {
    // The nearest survivor whose counters rose by enough is the reaper: its parent, or a sub-reaper further up.
    for (const ancestor of ancestorsOf(member, before).filter(survives)) {
      const gain = gains.get(ancestor.pid)!;
      if (gain.reapedTicks < lifeTicks(member) || gain.ioBytes < (member.ioBytes ?? 0)) continue;
      gain.reapedTicks -= lifeTicks(member);
      gain.ioBytes -= member.ioBytes ?? NaN;
      break;
    }
  }
  const total = (field: keyof Account): number | undefined => {
    let sum = 0;
    for (const gain of gains.values()) sum += gain[field];
    return Number.isNaN(sum) ? undefined : sum;
  };
  return { ownTicks: total('ownTicks'), reapedTicks: total('reapedTicks'), ioBytes: total('ioBytes') };
}

function ancestorsOf(member: Member, members: Map<number, Member>): Member[] {
  const ancestors = new Set<Member>();
  for (let next = members.get(member.parent); next && !ancestors.has(next); next = members.get(next.parent))
    ancestors.add(next);
  return [...ancestors];
}
