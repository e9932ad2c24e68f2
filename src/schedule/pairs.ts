import type { Labelled } from './load.js';

/** What one workload's neighbours add to its run time, as a share of its solo time. */
export interface PairCosts {
  /** From the table. */
  tabled: number;
  /** Learnt on top of the table or of the estimate from demand. */
  learnt: number;
  /** How many busy neighbours the table lists, and how many it does not. */
  listed: number;
  unlisted: number;
}

export interface LearntPair {
  extra: number;
  count: number;
}

const NO_COSTS: Readonly<PairCosts> = { tabled: 0, learnt: 0, listed: 0, unlisted: 0 };

/** The first observations are averaged; after ten, each counts for a tenth, so that a change is followed. */
const SLOWEST_RATE = 0.1;
/** Kinds come and go, so only the most recently seen are kept: as jobs, and as each job's neighbours. */
const MOST_KINDS = 500;

/** Shared time / solo time. The table overrules the estimate from demand only if it lists every neighbour. */
export function slowdownOf(demandCost: number, { tabled, learnt, listed, unlisted }: PairCosts): number {
  const base = listed > 0 && unlisted === 0 ? tabled : Math.max(tabled, demandCost);
  return 1 + Math.max(0, base + learnt);
}

/** What is known about particular pairs of workloads. Costs add up over neighbours, as time slices do. */
export class Pairs {
  readonly table = new Map<string, Map<string, number>>();
  readonly learnt = new Map<string, Map<string, LearntPair>>();
  /** Rises with every change, so that cached sums can tell that they are out of date. */
  revision = 0;

  get empty(): boolean {
    return this.table.size === 0 && this.learnt.size === 0;
  }

  lists(job: Labelled): boolean {
    return lookUp(this.table, job) !== undefined;
  }

  /** `start` plus the costs of `neighbours`, which may include the job itself. */
  costs(job: Labelled, neighbours: readonly Labelled[], start: PairCosts = NO_COSTS): PairCosts {
    const label = labelOf(job);
    if (label === undefined || this.empty) return start;
    const tableRow = lookUp(this.table, job);
    const learntRow = this.learnt.get(label);
    if (!tableRow && !learntRow) return start;
    let { tabled, learnt, listed, unlisted } = start;
    for (const neighbour of neighbours) {
      if (neighbour === job || neighbour.profile === 'idle') continue;
      const affinity = tableRow && lookUp(tableRow, neighbour);
      if (affinity === undefined) unlisted++;
      else {
        listed++;
        tabled += 1 / affinity - 1;
      }
      learnt += learntRow?.get(labelOf(neighbour) ?? '')?.extra ?? 0;
    }
    return { tabled, learnt, listed, unlisted };
  }

  /** Spreads an error in the job's slowdown over its neighbours, by normalised least mean squares. */
  correct(job: Labelled, neighbours: readonly Labelled[], error: number): void {
    const label = labelOf(job);
    const counts = new Map<string, number>();
    for (const beside of neighbours.map(labelOf)) {
      if (beside !== undefined) counts.set(beside, (counts.get(beside) ?? 0) + 1);
    }
    if (label === undefined || counts.size === 0) return;
    const norm = [...counts.values()].reduce((total, count) => total + count * count, 0);
    const row = touch(this.learnt, label, new Map<string, LearntPair>());
    for (const [beside, count] of counts) {
      const pair = touch(row, beside, { extra: 0, count: 0 });
      pair.extra += (Math.max(SLOWEST_RATE, 1 / ++pair.count) * error * count) / norm;
    }
    this.revision++;
  }
}

function labelOf({ kind, profile }: Labelled): string | undefined {
  return profile === 'idle' ? undefined : (kind ?? profile);
}

function lookUp<T>(entries: Map<string, T>, { kind, profile }: Labelled): T | undefined {
  const ofKind = kind === undefined ? undefined : entries.get(kind);
  return ofKind ?? (profile === undefined ? undefined : entries.get(profile));
}

/** The entry for `key`, made the newest. The oldest is dropped when there are too many. */
function touch<T>(entries: Map<string, T>, key: string, fresh: T): T {
  const entry = entries.get(key) ?? fresh;
  entries.delete(key);
  entries.set(key, entry);
  if (entries.size > MOST_KINDS) entries.delete(entries.keys().next().value!);
  return entry;
}
