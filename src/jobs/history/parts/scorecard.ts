import { Scorecard } from '../../../model/scorecard.js';
import type { Part } from './part.js';

export const SCORECARD: Part<Scorecard> = {
  name: 'scorecard',
  version: 3,
  create: () => new Scorecard(),
  restore: (json) => Scorecard.fromJSON(json),
  learn(scorecard, run, lesson) {
    const shift = scorecard.add(run, lesson.predicted);
    if (shift) lesson.reportShift(shift);
  },
};
