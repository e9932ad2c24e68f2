import { checkSample, type Sample } from '../../../core/sample.js';
import type { HorizonClassifier } from '../classifier.js';
import { LONGEST_MEMORY } from '../features/features.js';
import type { Forecast, Tracker } from '../forecast.js';
import { succession } from '../history.js';

/** What a tracker needs of its application. */
export interface TrackerLink {
  maxGapSeconds: number | undefined;
  /** The model in use now. */
  model(): HorizonClassifier | undefined;
  newAverage(): Tracker;
  /** Appends the sample to the run, and so to the application's history. */
  record(run: Sample[], sample: Sample): void;
}

/** Follows one run, and changes to a new model as soon as there is one. */
export class ApplicationTracker implements Tracker {
  private run: Sample[] = [];
  private time: number | undefined;
  private average: Tracker | undefined;
  private following: { model: HorizonClassifier; tracker: Tracker } | undefined;
  private latest: Forecast[] = [];

  constructor(private readonly link: TrackerLink) {}

  /** Whether the latest forecasts came from the moving average alone. */
  get averaging(): boolean {
    return !this.following;
  }

  push(sample: Sample): Forecast[] {
    checkSample(sample);
    const step = succession(this.time, sample.time, this.link.maxGapSeconds);
    if (step === 'repeats') return structuredClone(this.latest);
    this.time = sample.time;
    if (step === 'starts') {
      this.run = [];
      this.average = this.link.newAverage();
      this.following = undefined;
    }
    const model = this.link.model();
    if (model !== this.following?.model)
      this.following = model && { model, tracker: model.track(this.run.slice(-LONGEST_MEMORY)) };
    const learnt = this.following?.tracker.push(sample) ?? [];
    // A class's model may never have seen a resource that this application uses.
    const averaged = this.average!.push(sample).filter(
      ({ resource }) => !learnt.some((each) => each.resource === resource),
    );
    this.link.record(this.run, sample);
    this.latest = [...learnt, ...averaged].sort((a, b) => a.resource.localeCompare(b.resource, 'en'));
    return [...this.latest];
  }
}
