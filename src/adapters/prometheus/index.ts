/**
 * Metrics for Prometheus, and usage samples from it.
 *
 * @module forerun/prometheus
 */
export { type CadvisorOptions, cadvisorQueries } from './cadvisor.js';
export { type MetricsOptions, type MetricsRegistry, registerMetrics } from './metrics.js';
export type { PrometheusOptions, UsageQueries } from './range-query.js';
export { type HistoryOptions, type LiveOptions, PrometheusSource } from './source.js';
