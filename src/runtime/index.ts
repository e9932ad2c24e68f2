export { createLearner, MODEL_NAMES, type ModelName } from './catalog.js';
export type { Learner, LearnerSnapshot } from './learner.js';
export { Prediction, type PredictionJSON } from './prediction.js';
export { type Explanation, RuntimeModel } from './runtime-model.js';
