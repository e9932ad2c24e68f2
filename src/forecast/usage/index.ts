export { ApplicationModels } from './applications/application-models.js';
export type {
  ApplicationModelsOptions,
  ApplicationOptions,
  ForecastSource,
} from './applications/application.js';
export { HorizonClassifier } from './classifier.js';
export * from './forecast.js';
export type { UsageHistory } from './history.js';
export * from './options.js';
export type { HorizonSnapshot } from './snapshot.js';
