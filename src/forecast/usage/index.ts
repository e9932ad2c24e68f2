export { ApplicationModels } from './applications/application-models.js';
export type {
  ApplicationModelsOptions,
  ApplicationOptions,
  ForecastSource,
} from './applications/application.js';
export { HorizonClassifier } from './classifier.js';
export type { Forecast, Level, Tracker } from './forecast.js';
export type { UsageHistory } from './history.js';
export type {
  Algorithm,
  FitOptions,
  FitProgress,
  HorizonModelSummary,
  HorizonOptions,
  SearchOptions,
  TrainingPool,
  TrainingTask,
} from './options.js';
export type { HorizonSnapshot } from './snapshot.js';
