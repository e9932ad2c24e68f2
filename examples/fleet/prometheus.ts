// Runs jobs and serves their metrics. Once Prometheus scrapes it as the job "example", it reads its own use back.
//   PROMETHEUS_URL=http://… PORT=9464 STEP_SECONDS=15 npx tsx examples/fleet/prometheus.ts
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Forerun } from 'forerun';
import { PrometheusSource, registerMetrics } from 'forerun/prometheus';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { listenHost, setting, untilStopped } from './settings.js';
import { compress } from './work.js';

const signal = untilStopped();
const stepSeconds = Number(setting('STEP_SECONDS'));
const source = new PrometheusSource({ url: setting('PROMETHEUS_URL') });
const forerun = await Forerun.open({ store: ':memory:' });

const registry = new Registry();
collectDefaultMetrics({ register: registry });
await registerMetrics(forerun, { registry });
const server = createServer(async (_request, response) => {
  response.setHeader('content-type', registry.contentType).end(await registry.metrics());
}).listen(Number(setting('PORT')), listenHost);

async function runJobs(): Promise<void> {
  for (;;) {
    await forerun.run('compress', () => compress({ megabytes: 1 }));
    await sleep(1000, undefined, { signal });
  }
}

async function printUse(): Promise<void> {
  const queries = {
    cpu: `rate(process_cpu_seconds_total{job="example"}[${4 * stepSeconds}s])`,
    memory: 'process_resident_memory_bytes{job="example"}',
  };
  for await (const sample of source.live(queries, { stepSeconds, signal }))
    console.log(JSON.stringify(sample));
}

await Promise.all([runJobs(), printUse()]).catch((error) => {
  if (!signal.aborted) throw error;
});
server.close();
await forerun.close();
