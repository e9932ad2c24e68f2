import { crc32 } from 'node:zlib';
import { type Conditions, PROBE_KINDS } from '../run.js';
import type { Learner } from '../runtime/learner.js';
import type { Prediction } from '../runtime/prediction.js';
import { RuntimeModel } from '../runtime/runtime-model.js';
import { Scorecard } from '../runtime/scorecard.js';
import type { Shift } from '../runtime/shift.js';
import type { StoredRun } from '../store/types.js';
import { restorerOf } from './learner-choice.js';

/** What the probe budget needs to know of a job's runs, whatever their outcome. */
export interface Tally {
  runs: number;
  seconds: number;
  /** `seconds` as it stood after the last probed run. */
  secondsWhenProbed: number;
  /** When the run learnt last ended. */
  lastEnd: number;
}

interface Saved {
  revision: string;
  position: number;
  tally: Tally;
  model: unknown;
  chosen: unknown;
  scorecard: unknown;
}

/** Raise it when what is derived from the runs changes: snapshots under the old key are then passed over. */
const STATE_VERSION = 1;

/** Everything learnt from one job's runs up to a position in the store. */
export class JobState {
  position = 0;
  tally: Tally = { runs: 0, seconds: 0, secondsWhenProbed: 0, lastEnd: 0 };
  model = new RuntimeModel();
  scorecard = new Scorecard();
  /** Names the learners and their settings. Undefined when the state cannot be saved. */
  readonly snapshotKey?: string;
  #chosen?: Learner;

  constructor(
    readonly revision: string | undefined,
    readonly storedModel: string | undefined,
    chosen?: Learner,
  ) {
    this.#chosen = chosen;
    if (!chosen || restorerOf(chosen))
      this.snapshotKey = String(crc32(JSON.stringify([STATE_VERSION, this.model, this.scorecard, chosen])));
  }

  predict(conditions: Conditions): Prediction | undefined {
    return this.#chosen?.predict(conditions) ?? this.model.predict(conditions);
  }

  async learn(run: StoredRun, position: number): Promise<Shift | undefined> {
    const shift = this.scorecard.add(run, run.predicted ?? this.predict(run));
    await this.model.learn(run);
    if (run.outcome === 'ok') await this.#chosen?.learn(run);
    const { tally } = this;
    tally.runs++;
    tally.seconds += run.seconds;
    if (PROBE_KINDS.some((kind) => run.probe?.[kind] !== undefined)) tally.secondsWhenProbed = tally.seconds;
    if (run.time !== undefined) tally.lastEnd = run.time + 1000 * run.seconds;
    this.position = position;
    return shift;
  }

  /** A checksum and the JSON it covers, since a changed digit would still parse. */
  toSnapshot(): string {
    const { revision = '', position, tally, model, scorecard } = this;
    const json = JSON.stringify({
      revision,
      position,
      tally,
      model,
      chosen: this.#chosen,
      scorecard,
    } satisfies Saved);
    return `${crc32(json)} ${json}`;
  }

  /** Takes over a snapshot's state. One that is stale or damaged changes nothing, so the runs are learnt anew. */
  restore(snapshot: string): void {
    const json = snapshot.slice(snapshot.indexOf(' ') + 1);
    if (snapshot !== `${crc32(json)} ${json}`) return;
    try {
      const saved = JSON.parse(json) as Saved;
      if (saved.revision !== this.revision) return;
      const model = RuntimeModel.fromJSON(saved.model);
      const scorecard = Scorecard.fromJSON(saved.scorecard);
      this.#chosen &&= restorerOf(this.#chosen)!(saved.chosen);
      Object.assign(this, { model, scorecard, position: saved.position, tally: saved.tally });
    } catch {
      // Written by another version.
    }
  }
}
