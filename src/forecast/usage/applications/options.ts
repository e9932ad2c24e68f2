import type { HorizonOptions } from '../options.js';

/** What forecasts an application: its own model, its class's, or a moving average. */
export type ForecastSource = 'own' | 'class' | 'moving-average';

/** Settings of {@link ApplicationModels}, with those of the classifiers that it trains. */
export interface ApplicationModelsOptions extends HorizonOptions {
  /** How many of an application's latest samples are kept to train on. Default 20,000, or more if the horizons need it. */
  maxSamples?: number;
  /** The step that `aheadSeconds` assumes until a run has two samples. Default 3. */
  stepSeconds?: number;
  /** Ends training for good. Forecasts go on with the models there are. */
  signal?: AbortSignal;
}

/** What is known of an application. */
export interface ApplicationOptions {
  /** Any name shared by applications that behave alike, such as `cpu-bound`. It is remembered. */
  class?: string;
}
