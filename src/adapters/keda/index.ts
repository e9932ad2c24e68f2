/**
 * Replica advice for KEDA's metrics-api scaler.
 *
 * @module forerun/keda
 */
export type { Handler, HandlerOptions } from '../http/handler.js';
export { type Advise, kedaHandler } from './handler.js';
