import { crc32 } from 'node:zlib';
import type { Conditions } from '../../core/run.js';
import type { Learner } from '../../model/learner.js';
import { checkPrediction, type Prediction } from '../../model/prediction.js';
import type { Shift } from '../../model/shift.js';
import type { StoredRun } from '../../store/types.js';
import { opened, sealed } from './checksum.js';
import { restorerOf } from './learner-choice.js';
import { DEFAULT_MODEL, PARTS, type Lesson, type Part } from './parts.js';

interface Saved {
  revision: string;
  position: number;
  parts: Record<string, unknown>;
  chosen: unknown;
}

const VERSIONS = PARTS.map(({ name, version }) => [name, version]);

/** Everything learnt from one job's runs up to a position in the store. */
export class JobState {
  position = 0;
  /** Names the parts' versions and the chosen learner's settings. Undefined when the state cannot be saved. */
  readonly snapshotKey?: string;
  #parts: Map<Part<unknown>, unknown>;
  #chosen?: Learner;

  constructor(
    readonly revision: string | undefined,
    readonly storedModel: string | undefined,
    chosen?: Learner,
    parts = PARTS,
  ) {
    this.#parts = new Map(parts.map((part) => [part, part.create()]));
    this.#chosen = chosen;
    if (!chosen || restorerOf(chosen)) this.snapshotKey = String(crc32(JSON.stringify([VERSIONS, chosen])));
  }

  get<State>(part: Part<State>): State {
    return this.#parts.get(part) as State;
  }

  /** From the job's own runs alone. `Borrowing` adds what other jobs say. */
  predict(conditions: Conditions): Prediction | undefined {
    return (
      this.predictByChosen(conditions) ??
      (this.#parts.has(DEFAULT_MODEL) ? this.get(DEFAULT_MODEL).predict(conditions) : undefined)
    );
  }

  /** Undefined unless another learner than the default is chosen and has a prediction. */
  predictByChosen(conditions: Conditions): Prediction | undefined {
    const prediction = this.#chosen?.predict(conditions) ?? undefined;
    if (!prediction || conditions.limitSeconds === undefined) return prediction;
    return checkPrediction("The learner's prediction", prediction).cappedAt(conditions.limitSeconds);
  }

  async learn(
    run: StoredRun,
    position: number,
    { predicted }: Pick<Lesson, 'predicted'> = { predicted: run.predicted ?? this.predict(run) },
  ): Promise<Shift | undefined> {
    let shift: Shift | undefined;
    const lesson: Lesson = {
      predicted,
      reportShift: (found) => (shift = found),
    };
    for (const [part, state] of this.#parts) await part.learn(state, run, lesson);
    if (run.outcome === 'ok') await this.#chosen?.learn(run);
    this.position = position;
    return shift;
  }

  toSnapshot(): string {
    const { revision = '', position } = this;
    const parts = Object.fromEntries([...this.#parts].map(([{ name }, state]) => [name, state]));
    return sealed({ revision, position, parts, chosen: this.#chosen } satisfies Saved);
  }

  /** Takes over a snapshot's state. One that is stale or damaged changes nothing, so the runs are learnt anew. */
  restore(snapshot: string): void {
    try {
      const saved = opened(snapshot) as Saved;
      if (saved.revision !== this.revision) return;
      const parts = new Map(PARTS.map((part) => [part, part.restore(saved.parts[part.name])]));
      this.#chosen &&= restorerOf(this.#chosen)!(saved.chosen);
      this.#parts = parts;
      this.position = saved.position;
    } catch {
      // Damaged, or written by another version.
    }
  }
}
