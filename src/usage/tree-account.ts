import { increase } from '../system/kernel-files.js';
import type { Member } from './tree-reader.js';

/** What a tree used between two readings. */
export interface TreeAccount {
  /** CPU of the processes that are still there. */
  ownTicks: number | undefined;
  /** CPU of those reaped in between, less what earlier steps counted. */
  reapedTicks: number | undefined;
  ioBytes: number | undefined;
}

/** NaN stands for unknown here, so that it spreads through the sums. */
type Gain = Record<keyof TreeAccount, number>;

const UNBORN = { ownTicks: 0, reapedTicks: 0, ioBytes: 0 };

/**
 * Reaping moves a child's whole life to its parent's counters, so what was counted while it lived is taken off
 * again. A child that was not waited for, or that init reaped, moves nothing, and nothing is taken off.
 */
export function accountTree(before: Map<number, Member>, after: Map<number, Member>): TreeAccount {
  const survives = ({ pid, startTicks }: Member): boolean => after.get(pid)?.startTicks === startTicks;
  const gains = new Map<number, Gain>();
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
  const total = (field: keyof Gain): number | undefined => {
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
