import { Scorecard } from '../../../model/scorecard.js';
import type { Part } from './part.js';

export const SCORECARD: Part<Scorecard> = {
  name: 'scorecard',
  version: 4,
  create: () => new Scorecard(),
  restore: (json) => Scorecard.fromJSON(json),
  learn: (scorecard, run, lesson) => scorecard.add(run, lesson.predicted),
};
