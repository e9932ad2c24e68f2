import {
  checkCount,
  checkFinite,
  checkList,
  checkName,
  checkObject,
  checkOneOf,
  checkPositive,
  checkText,
} from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { fields, list, restore } from '../core/shapes.js';
import { Crowd } from './crowd.js';
import { type Amounts, checkAmounts, isEmpty, type Profile, PROFILES } from './demand.js';
import { type Load, loadOf, PRESENT } from './load.js';
import { Pairs } from './pairs.js';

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

/** One stalled run must not outweigh hundreds of ordinary ones. */
const WORST_SLOWDOWN = 20;

/**
 * How well a workload runs beside others: solo time / shared time, so 1 is unharmed and 0.5 is half speed.
 * It is asymmetric. It starts from demand against capacity, or from a table, and learns from what you observe.
 */
export class Affinity {
  /** @internal */
  readonly pairs: Pairs = new Pairs();

  constructor(options: AffinityOptions = {}) {
    const { table = {} } = checkOptions('Affinity', options, ['table']);
    for (const [job, row] of Object.entries(checkObject('table', table))) {
      for (const [neighbour, affinity] of Object.entries(checkObject(`table.${job}`, row))) {
        rowOf(this.pairs.table, job).set(neighbour, checkPositive(`table.${job}.${neighbour}`, affinity));
      }
    }
  }

  /** From above 0 to 1; undefined when neither demand, the table nor experience covers these workloads. */
  estimate(sharing: Sharing): number | undefined {
    const { job, crowd } = this.#read(sharing);
    const { listed, unlisted, learnt } = this.pairs.costs(job, crowd.loads);
    const byDemand = crowd.canJudge(job) && !sharing.neighbours.some(({ demand }) => isEmpty(demand));
    const byPairs = (listed > 0 && unlisted === 0) || learnt !== 0;
    return byDemand || byPairs ? crowd.joinedBy(job)!.affinity : undefined;
  }

  /**
   * Learns that the job ran at `observed` = solo time / shared time. What the estimate missed is put down to
   * the neighbours, so it takes a kind or a profile on both sides.
   */
  learn(sharing: Sharing, observed: number): void {
    const { job, crowd } = this.#read(sharing);
    const slowdown = Math.min(WORST_SLOWDOWN, Math.max(1, 1 / checkPositive('observed', observed)));
    this.pairs.correct(job, crowd.loads, slowdown - 1 / crowd.joinedBy(job)!.affinity);
  }

  toJSON(): AffinitySnapshot {
    const snapshot: AffinitySnapshot = { format: 'forerun-affinity', version: 1, table: [], learnt: [] };
    for (const [job, row] of this.pairs.table) {
      for (const [neighbour, affinity] of row) snapshot.table.push({ job, neighbour, affinity });
    }
    for (const [job, row] of this.pairs.learnt) {
      for (const [neighbour, pair] of row) snapshot.learnt.push({ job, neighbour, ...pair });
    }
    return snapshot;
  }

  /** @throws `INVALID_SNAPSHOT` for damaged input or a newer version. */
  static fromJSON(snapshot: unknown): Affinity {
    const read = restore(snapshot, 'forerun-affinity', 1, SHAPE);
    const restored = new Affinity();
    const { table, learnt } = restored.pairs;
    for (const { job, neighbour, affinity } of read.table) rowOf(table, job).set(neighbour, affinity);
    for (const { job, neighbour, ...pair } of read.learnt) rowOf(learnt, job).set(neighbour, pair);
    return restored;
  }

  #read(sharing: Sharing): { job: Load; crowd: Crowd } {
    const { job, neighbours, capacity = {} } = checkObject('the sharing', sharing);
    const loads = checkList('neighbours', neighbours).map((other) => readOccupant('a neighbour', other));
    return {
      job: readOccupant('job', job),
      crowd: new Crowd(loads, checkAmounts('capacity', capacity, checkPositive), this.pairs, PRESENT),
    };
  }
}

function readOccupant(name: string, occupant: Occupant): Load {
  const { kind, profile, demand = {} } = checkObject(name, occupant);
  if (kind !== undefined) checkName('kind', kind);
  if (profile !== undefined) checkOneOf('profile', profile, PROFILES);
  return loadOf({ profile, demand: checkAmounts('demand', demand) }, PRESENT, kind);
}

function rowOf<T>(rows: Map<string, Map<string, T>>, job: string): Map<string, T> {
  if (!rows.has(job)) rows.set(job, new Map());
  return rows.get(job)!;
}
