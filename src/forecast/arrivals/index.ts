export { type ArrivalForecast, ArrivalModel, type ArrivalModelJSON } from './arrival-model.js';
