import { crc32 } from 'node:zlib';
import { addToLog, newRunLog } from '../../advice/limits/run-log.js';
import { type Conditions, PROBE_KINDS } from '../../core/run.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Learner } from '../../model/learner.js';
import { addRun, type Execution } from '../../model/pipeline/executions.js';
import type { Prediction } from '../../model/prediction.js';
import { learnWork, type WorkHistory } from '../../model/progress.js';
import { Scorecard } from '../../model/scorecard.js';
import type { Shift } from '../../model/shift.js';
import type { StoredRun } from '../../store/types.js';
import { addStart } from '../health/missing.js';
import { restorerOf } from './learner-choice.js';
import { endOf, isBefore, predictBy } from './play.js';

/** Raise it when what a state derives from the runs changes: older snapshots are then passed over. */
const SNAPSHOT_VERSION = 3;

/** Everything learnt from one job's runs up to a position in the store. Its public fields make up a snapshot. */
export class JobState {
  position = 0;
  /** Kept even where another learner is chosen: it explains, and stands in while that one has no prediction. */
  model = new RuntimeModel();
  /**
   * Once runs overlap, the model knows more than it did at a run's start, so they cannot be scored as they are learnt.
   * This is then null, unless `JobHistory` has replayed the latest runs since the last was learnt.
   */
  scorecard: Scorecard | null = new Scorecard();
  overlaps = false;
  /** The end of the last run, as `endOf` gives it. */
  endedAt?: number;
  executions: Execution[] = [];
  usage = newRunLog();
  starts: number[] = [];
  work: WorkHistory = { work: new RuntimeModel(), profiles: [] };
  /** For the probe budget: runs of any outcome, their time in all and up to the last probed one, and the latest end. */
  tally = { runs: 0, seconds: 0, secondsWhenProbed: 0, lastEnd: 0 };
  /** Names the version and the chosen learner's settings. Undefined when the state cannot be saved. */
  readonly snapshotKey?: string;

  constructor(
    readonly revision: string | undefined,
    readonly storedModel: string | undefined,
    private chosen?: Learner,
  ) {
    if (!chosen || restorerOf(chosen))
      this.snapshotKey = String(crc32(JSON.stringify([SNAPSHOT_VERSION, chosen])));
  }

  /** From the job's own runs alone. `Borrowing` adds what other jobs say. */
  predict(conditions: Conditions): Prediction | undefined {
    return this.predictByChosen(conditions) ?? this.model.predict(conditions);
  }

  /** Undefined unless another learner than the default is chosen and has a prediction. */
  predictByChosen(conditions: Conditions): Prediction | undefined {
    return predictBy(this.chosen, conditions);
  }

  /** Takes every run, whatever its outcome, in the store's order. */
  async learn(run: StoredRun, position: number): Promise<Shift | undefined> {
    this.overlaps ||= !isBefore(this.endedAt ?? -Infinity, run);
    this.endedAt = endOf(run);
    if (this.overlaps) this.scorecard = null;
    const needsPrediction = !this.overlaps || run.execution !== undefined;
    const predicted = run.predicted ?? (needsPrediction ? this.predict(run) : undefined);
    this.scorecard?.add(run, predicted);
    const shift = this.model.add(run);
    this.#count(run);
    addRun(this.executions, run, predicted);
    addToLog(this.usage, run);
    addStart(this.starts, run);
    learnWork(this.work, run);
    if (run.outcome === 'ok') await this.chosen?.learn(run);
    this.position = position;
    return shift;
  }

  /** Takes over what `sealed` made of a state. A stale or damaged one changes nothing, so the runs are learnt anew. */
  restore(snapshot: string): void {
    try {
      const saved = opened(snapshot) as JobState;
      if (saved.revision !== this.revision) return;
      Object.assign(this, saved, {
        storedModel: this.storedModel,
        model: RuntimeModel.fromJSON(saved.model),
        scorecard: saved.scorecard && Scorecard.fromJSON(saved.scorecard),
        work: { ...saved.work, work: RuntimeModel.fromJSON(saved.work.work) },
        chosen: this.chosen && restorerOf(this.chosen)!(saved.chosen),
      });
    } catch {
      // Damaged, or written by another version.
    }
  }

  #count({ time, seconds, probe }: StoredRun): void {
    const { tally } = this;
    tally.runs++;
    tally.seconds += seconds;
    if (PROBE_KINDS.some((kind) => probe?.[kind] !== undefined)) tally.secondsWhenProbed = tally.seconds;
    if (time !== undefined) tally.lastEnd = time + 1000 * seconds;
  }
}

/** A checksum and the JSON that it covers, since a changed digit would still parse. */
export function sealed(value: unknown): string {
  const json = JSON.stringify(value);
  return `${crc32(json)} ${json}`;
}

/** The value that was sealed. Throws if the text is damaged. */
export function opened(text: string): unknown {
  const json = text.slice(text.indexOf(' ') + 1);
  if (text !== `${crc32(json)} ${json}`) throw new SyntaxError('The checksum does not match');
  return JSON.parse(json);
}
