/**
 * Metrics for Prometheus, and usage samples from it.
 *
 * @module forerun/prometheus
 */
export * from './cadvisor.js';
export * from './metrics.js';
export * from './source.js';
