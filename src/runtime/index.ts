export { createLearner, MODEL_NAMES, type ModelName } from './catalog.js';
export type { Learner, LearnerSnapshot } from './learner.js';
export { Prediction, type PredictionJSON } from './prediction.js';
export type { Explanation } from './blend/explain.js';
export { RuntimeModel } from './runtime-model.js';
export type { Accuracy } from './scorecard.js';
export type { Shift } from './shift.js';
export { type TimeLeft, timeLeft } from './time-left.js';
