export { createLearner, MODEL_NAMES, type ModelName } from './catalog.js';
export type { Learner, LearnerSnapshot } from './learner.js';
export { Prediction, type PredictionJSON, type Swings } from './prediction.js';
export type { Explanation } from './default/explain.js';
export { RuntimeModel } from './default/runtime-model.js';
export type { Accuracy } from './scorecard.js';
export type { Shift } from './shift.js';
export { type TimeLeft, timeLeft } from './time-left.js';
export type { BatchLearner } from './published/batch-learner.js';
export { OnlineRegressor, type OnlineRegressorOptions } from './published/online-regressor.js';
export { ProgressiveNet, type ProgressiveNetOptions } from './published/progressive-net.js';
export { type SlidingWindowOptions, SlidingWindowTrainer } from './published/sliding-window-trainer.js';
export {
  type Hyperparameters,
  TunedNet,
  type TunedNetOptions,
  type TuningProgress,
} from './published/tuned-net.js';
