export type { PipelineForecast, PipelineStep, StepForecast } from './forecast.js';
