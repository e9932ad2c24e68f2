import { crc32 } from 'node:zlib';
import type { Conditions } from '../core/run.js';
import type { Learner } from '../runtime/learner.js';
import type { Prediction } from '../runtime/prediction.js';
import type { Shift } from '../runtime/shift.js';
import type { StoredRun } from '../store/types.js';
import { restorerOf } from './learner-choice.js';
import { DEFAULT_MODEL } from './parts/default-model.js';
import { PARTS } from './parts/index.js';
import type { Lesson, Part } from './parts/part.js';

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
  #parts = new Map(PARTS.map((part) => [part, part.create()]));
  #chosen?: Learner;

  constructor(
    readonly revision: string | undefined,
    readonly storedModel: string | undefined,
    chosen?: Learner,
  ) {
    this.#chosen = chosen;
    if (!chosen || restorerOf(chosen)) this.snapshotKey = String(crc32(JSON.stringify([VERSIONS, chosen])));
  }

  get<State>(part: Part<State>): State {
    return this.#parts.get(part) as State;
  }

  predict(conditions: Conditions): Prediction | undefined {
    return this.#chosen?.predict(conditions) ?? this.get(DEFAULT_MODEL).predict(conditions);
  }

  async learn(run: StoredRun, position: number): Promise<Shift | undefined> {
    let shift: Shift | undefined;
    const lesson: Lesson = {
      predicted: run.predicted ?? this.predict(run),
      reportShift: (found) => (shift = found),
    };
    for (const [part, state] of this.#parts) await part.learn(state, run, lesson);
    if (run.outcome === 'ok') await this.#chosen?.learn(run);
    this.position = position;
    return shift;
  }

  /** A checksum and the JSON it covers, since a changed digit would still parse. */
  toSnapshot(): string {
    const { revision = '', position } = this;
    const parts = Object.fromEntries([...this.#parts].map(([{ name }, state]) => [name, state]));
    const json = JSON.stringify({ revision, position, parts, chosen: this.#chosen } satisfies Saved);
    return `${crc32(json)} ${json}`;
  }

  /** Takes over a snapshot's state. One that is stale or damaged changes nothing, so the runs are learnt anew. */
  restore(snapshot: string): void {
    const json = snapshot.slice(snapshot.indexOf(' ') + 1);
    if (snapshot !== `${crc32(json)} ${json}`) return;
    try {
      const saved = JSON.parse(json) as Saved;
      if (saved.revision !== this.revision) return;
      const parts = new Map(PARTS.map((part) => [part, part.restore(saved.parts[part.name])]));
      this.#chosen &&= restorerOf(this.#chosen)!(saved.chosen);
      this.#parts = parts;
      this.position = saved.position;
    } catch {
      // Written by another version.
    }
  }
}
