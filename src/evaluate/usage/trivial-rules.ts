import { Recent } from '../../horizon/features/recent.js';
import { SortedWindow } from '../../horizon/features/sorted-window.js';
import type { Answer } from './scores.js';

const MEDIAN_SAMPLES = 100;

export const TRIVIAL_RULES = ['always rises', 'trend', 'running median'] as const;

/** What can be said of one resource with no training. It is the same at every horizon. */
export class TrivialRules {
  private readonly recent = new Recent(MEDIAN_SAMPLES + 1);
  private readonly window = new SortedWindow(MEDIAN_SAMPLES);

  /** Answers in the order of {@link TRIVIAL_RULES}. */
  push(value: number): Answer[] {
    this.recent.add(value);
    this.window.slide(value, this.recent.ago(MEDIAN_SAMPLES));
    const median = this.window.median();
    return [
      { probability: 1 },
      { probability: +(value > this.recent.ago(1)) },
      { probability: +(value <= median), level: { median } },
    ];
  }
}
