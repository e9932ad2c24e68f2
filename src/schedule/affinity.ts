import { checkCount, checkFinite, checkName, checkPositive, checkText } from '../core/checks.js';
import { orDefault, readOptions } from '../core/options.js';
import { fields, list, optional, fullRecord, restore } from '../core/shapes.js';
import { clamp, sum } from '../core/statistics.js';
import { Crowd, type PairCosts } from './crowd.js';
import { type Amounts, checkAmounts, checkCapacity, checkProfile, isEmpty, type Profile } from './demand.js';
import { type Labelled, type Load, loadOf } from './load.js';

/** Solo time / shared time, as `table[job][neighbour]`. Keys are kinds or profiles; a kind is tried first. */
export type AffinityTable = Record<string, Record<string, number>>;

/** A workload, as far as its affinity depends on it. */
export interface Occupant {
  /** The application. Workloads of one kind share what is learnt; without a kind, those of one profile do. */
  kind?: string;
  profile?: Profile;
  /** Use plus waiting. */
  demand?: Amounts;
}

/** A workload and what it shares a host with. */
export interface Sharing {
  job: Occupant;
  neighbours: readonly Occupant[];
  /** The host's. */
  capacity?: Amounts;
  /** The demand of whatever else runs on the host. */
  unregistered?: Amounts;
}

/** Settings of an {@link Affinity}. */
export interface AffinityOptions {
  /** Overrules the estimate from demand wherever it lists all of a job's busy neighbours. */
  table?: AffinityTable;
}

/** The JSON form of an {@link Affinity}. */
export interface AffinitySnapshot {
  format: 'forerun-affinity';
  version: 1;
  table: { job: string; neighbour: string; affinity: number }[];
  /** `extra` is the slowdown that the neighbour adds to the estimate, from `count` observations. */
  learnt: { job: string; neighbour: string; extra: number; count: number }[];
}

const SHAPE = fields({
  table: list(fields({ job: checkText, neighbour: checkText, affinity: checkPositive })),
  learnt: list(fields({ job: checkText, neighbour: checkText, extra: checkFinite, count: checkCount })),
});

const checkOccupant = fields({
  kind: optional(checkName),
  profile: optional(checkProfile),
  demand: orDefault(checkAmounts, {}),
});
const checkSharing = fields({
  job: checkOccupant,
  neighbours: list(checkOccupant),
  capacity: orDefault(checkCapacity, {}),
  unregistered: orDefault(checkAmounts, {}),
});

const PRESENT = [{ aheadSeconds: 0, seconds: 1 }];
/** One stalled run must not outweigh hundreds of ordinary ones. */
const WORST_SLOWDOWN = 20;
/** The first observations are averaged; after ten, each counts for a tenth, so that a change is followed. */
const SLOWEST_RATE = 0.1;
/** Kinds come and go, so only the most recently seen are kept: as jobs, and as each job's neighbours. */
const MOST_KINDS = 500;

/**
 * How well a workload runs beside others: solo time / shared time, so 1 is unharmed and 0.5 is half speed.
 * It is asymmetric. It starts from demand against capacity, or from a table, and learns from what you observe.
 */
export class Affinity {
  /**
   * Rises with every change, so that cached sums can tell that they are out of date.
   * @internal
   */
  revision = 0;
  readonly #table = new Map<string, Map<string, number>>();
  readonly #learnt = new Map<string, Map<string, { extra: number; count: number }>>();

  constructor(options: AffinityOptions = {}) {
    const { table } = readOptions('Affinity', options, {
      table: orDefault(fullRecord(fullRecord(checkPositive)), {}),
    });
    for (const [job, row] of Object.entries(table)) this.#table.set(job, new Map(Object.entries(row)));
  }

  /** From above 0 to 1; undefined when neither demand, the table nor experience covers these workloads. */
  estimate(sharing: Sharing): number | undefined {
    const { job, crowd } = this.#read(sharing);
    const { listed, unlisted, learnt } = crowd.costsOf(job);
    const byDemand = crowd.canJudge(job) && !sharing.neighbours.some(({ demand }) => isEmpty(demand));
    const byPairs = (listed > 0 && unlisted === 0) || learnt !== 0;
    return byDemand || byPairs ? crowd.joinedBy(job)!.affinity : undefined;
  }

  /**
   * Learns that the job ran at `observed` = solo time / shared time. What the estimate missed is put down to
   * the neighbours, by normalised least mean squares, so it takes a kind or a profile on both sides.
   */
  learn(sharing: Sharing, observed: number): void {
    const { job, crowd } = this.#read(sharing);
    const slowdown = clamp(1 / checkPositive('observed', observed), 1, WORST_SLOWDOWN);
    const error = slowdown - 1 / crowd.joinedBy(job)!.affinity;
    const label = labelOf(job);
    const counts = new Map<string, number>();
    for (const beside of crowd.loads.map(labelOf)) {
      if (beside !== undefined) counts.set(beside, (counts.get(beside) ?? 0) + 1);
    }
    if (label === undefined) return;
    const norm = sum([...counts.values()].map((count) => count * count));
    for (const [beside, count] of counts) {
      const pair = this.#pair(label, beside);
      pair.extra += (Math.max(SLOWEST_RATE, 1 / ++pair.count) * error * count) / norm;
    }
    this.revision++;
  }

  toJSON(): AffinitySnapshot {
    const table = [...this.#table].flatMap(([job, row]) =>
      [...row].map(([neighbour, affinity]) => ({ job, neighbour, affinity })),
    );
    const learnt = [...this.#learnt].flatMap(([job, row]) =>
      [...row].map(([neighbour, pair]) => ({ job, neighbour, ...pair })),
    );
    return { format: 'forerun-affinity', version: 1, table, learnt };
  }

  /** @throws `INVALID_SNAPSHOT` for damaged input or a newer version. */
  static fromJSON(snapshot: unknown): Affinity {
    const { table, learnt } = restore(snapshot, 'forerun-affinity', 1, SHAPE);
    const restored = new Affinity();
    for (const { job, neighbour, affinity } of table) {
      const row = restored.#table.get(job) ?? new Map<string, number>();
      restored.#table.set(job, row.set(neighbour, affinity));
    }
    for (const { job, neighbour, ...pair } of learnt) Object.assign(restored.#pair(job, neighbour), pair);
    return restored;
  }

  /** @internal */
  lists(job: Labelled): boolean {
    return lookUp(this.#table, job) !== undefined;
  }

  /** @internal */
  costs(job: Labelled, neighbours: readonly Labelled[], start: PairCosts): PairCosts {
    const label = labelOf(job);
    if (label === undefined || this.#table.size + this.#learnt.size === 0) return start;
    const tableRow = lookUp(this.#table, job);
    const learntRow = this.#learnt.get(label);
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

  #pair(job: string, neighbour: string): { extra: number; count: number } {
    return touch(touch(this.#learnt, job, new Map()), neighbour, { extra: 0, count: 0 });
  }

  #read(sharing: Sharing): { job: Load; crowd: Crowd } {
    const { job, neighbours, capacity, unregistered } = checkSharing('sharing', sharing);
    const loads = neighbours.map((neighbour) => loadOf(neighbour, PRESENT, neighbour.kind));
    const crowd = new Crowd(loads, capacity, this, PRESENT, loadOf({ demand: unregistered }, PRESENT));
    return { job: loadOf(job, PRESENT, job.kind), crowd };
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
function touch<T>(entries: Map<string, T>, key: string, fresh: NoInfer<T>): T {
  const entry = entries.get(key) ?? fresh;
  entries.delete(key);
  entries.set(key, entry);
  if (entries.size > MOST_KINDS) entries.delete(entries.keys().next().value!);
  return entry;
}
