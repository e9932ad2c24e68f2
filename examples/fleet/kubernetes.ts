// Follows every pod's use in Prometheus, serves the extender of scheduler-config.yaml, and plans moves. It needs
// the rights in rbac.yaml, and evicts only with EVICT=yes. With CLASSIFIER, the JSON file of a trained
// HorizonClassifier, it goes by forecasts rather than by present use.
//   KUBECONFIG=… PROMETHEUS_URL=http://… TOKEN=… PORT=8080 STEP_SECONDS=15 npx tsx examples/fleet/kubernetes.ts
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { HorizonClassifier, Monitor, Rebalancer, Scheduler } from 'forerun';
import { EvictionMover, KubernetesCluster, schedulerExtender } from 'forerun/kubernetes';
import { cadvisorQueries, PrometheusSource } from 'forerun/prometheus';
import { listenHost, setting, untilStopped } from './settings.js';

const { CLASSIFIER, EVICT } = process.env;
const signal = untilStopped();
const stepSeconds = Number(setting('STEP_SECONDS'));
const source = new PrometheusSource({ url: setting('PROMETHEUS_URL') });
const classifier = CLASSIFIER
  ? HorizonClassifier.fromJSON(JSON.parse(readFileSync(CLASSIFIER, 'utf8')))
  : undefined;

const scheduler = new Scheduler({ now: Date.now, moveSeconds: 30, maxMovesPerHour: 20 });
const kubeconfig = setting('KUBECONFIG');
const cluster = await KubernetesCluster.connect({ scheduler, kubeconfig, schedulerName: 'forerun' });
const server = createServer(schedulerExtender(cluster, { token: setting('TOKEN') }));
server.listen(Number(setting('PORT')), listenHost, () => console.log('listening'));

const monitors = new Map<string, Monitor>();
const rebalancer = new Rebalancer({ scheduler, mover: new EvictionMover(cluster), dryRun: EVICT !== 'yes' });

async function rebalance(): Promise<void> {
  for (const pod of monitors.keys()) if (scheduler.hostOf(pod) === undefined) monitors.delete(pod);
  for (const { status, move, ...outcome } of await rebalancer.step({ signal }))
    console.log(
      `${status}: ${move.workload} to ${move.to}: ${'error' in outcome ? outcome.error : move.reason}`,
    );
}

function unlessStopped(error: unknown): void {
  if (!signal.aborted) throw error;
}

const timer = setInterval(() => rebalance().catch(unlessStopped), 1000 * stepSeconds);
try {
  const queries = cadvisorQueries({ windowSeconds: 4 * stepSeconds });
  for await (const { workload, sample } of source.liveByWorkload(queries, { stepSeconds, signal })) {
    if (!monitors.has(workload)) monitors.set(workload, new Monitor({ predictor: classifier?.track() }));
    scheduler.report(workload, monitors.get(workload)!.push(sample).outlook);
  }
} catch (error) {
  unlessStopped(error);
}
clearInterval(timer);
server.close();
await cluster.close();
