import type { Mover } from '../../act/mover.js';
import { checkName, checkObject, checkPositive, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { sleep, withTimeout } from '../../core/time.js';
import { describe, send, succeeded } from '../http/client.js';
import { type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import { KubernetesCluster } from './cluster.js';
import { controllerOf, idOf, type Pod, selects } from './objects.js';

/** Settings of an {@link EvictionMover}. */
export interface EvictionMoverOptions {
  /** How long the replacement may take to be ready, from the eviction on. Default 600. */
  timeoutSeconds?: number;
}

/** Looking costs no request, since the cluster's watch does the asking. */
const LOOK_SECONDS = 0.05;
const ZONE = 'topology.kubernetes.io/zone';

/**
 * Moves a pod by evicting it, which disruption budgets can refuse, and having the extender steer its replacement.
 * The extender has to be made from the same cluster object.
 */
export class EvictionMover implements Mover {
  readonly #cluster: KubernetesCluster;
  readonly #timeoutSeconds: number;

  constructor(cluster: KubernetesCluster, options: EvictionMoverOptions = {}) {
    if (!(cluster instanceof KubernetesCluster))
      throw invalid('cluster', 'the result of await KubernetesCluster.connect()', cluster);
    this.#cluster = cluster;
    this.#timeoutSeconds = checkPositive(
      'timeoutSeconds',
      checkOptions('EvictionMover', options, ['timeoutSeconds']).timeoutSeconds ?? 600,
    );
  }

  /** Resolves once the replacement is ready, with its id and the node that it landed on. */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const signal = signalOf('move', options);
    checkObject('the move', move);
    for (const field of ['workload', 'from', 'to'] as const) checkName(field, move[field]);
    signal?.throwIfAborted();
    const { steering, pods, closing } = this.#cluster;
    const pod = this.#movablePod(move);
    // Before the eviction, since the replacement can reach the extender sooner than the answer reaches us.
    if (!steering.begin(move, pod, pods.items.values()))
      throw moveRefusal(move, 'another pod of its controller is moving');
    const stop = new AbortController();
    const onAbort = (): void => stop.abort(signal?.reason);
    const onClose = (): void => {
      const message = `The cluster was closed while ${move.workload} was moving; it may have been evicted`;
      stop.abort(new ForerunError('MOVE_FAILED', message));
    };
    signal?.addEventListener('abort', onAbort);
    closing.addEventListener('abort', onClose);
    try {
      await this.#evict(move, pod, stop.signal);
      return await withTimeout(
        this.#timeoutSeconds,
        () => this.#late(pod),
        (inner) => this.#landing(pod, inner),
        stop.signal,
      );
    } finally {
      signal?.removeEventListener('abort', onAbort);
      closing.removeEventListener('abort', onClose);
      steering.end(pod);
    }
  }

  #movablePod(move: Move): Pod {
    const { nodes, pods, closing } = this.#cluster;
    if (closing.aborted || nodes.behind || pods.behind)
      throw moveRefusal(move, 'the cluster is not being watched just now');
    const pod = pods.items.get(move.workload);
    const node = nodes.items.get(move.to);
    if (!pod || !node) throw moveRefusal(move, `there is no such ${pod ? 'node' : 'pod'}`);
    if (pod.spec?.nodeName !== move.from) throw moveRefusal(move, `it is not on ${move.from}`);
    if (move.to === move.from) throw moveRefusal(move, 'it is there already');
    if (!controllerOf(pod)) throw moveRefusal(move, 'it has no controller to replace it');
    if (this.#cluster.describe(pod).pinned) throw moveRefusal(move, 'it is pinned');
    // Budgets do not protect a pod that is not running.
    if (pod.status?.phase !== 'Running') throw moveRefusal(move, 'it is not running');
    if (node.spec?.unschedulable) throw moveRefusal(move, 'the node is cordoned');
    if (!selects(pod, node)) throw moveRefusal(move, 'its node selector or affinity rules the node out');
    const hasClaims = pod.spec.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim);
    if (hasClaims && node.metadata.labels?.[ZONE] !== nodes.items.get(move.from)?.metadata.labels?.[ZONE])
      throw moveRefusal(move, 'its volumes may not reach that zone');
    return pod;
  }

  async #evict(move: Move, { metadata: { namespace, name, uid } }: Pod, signal?: AbortSignal): Promise<void> {
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace, name },
      // A StatefulSet may have given the name to a newer pod.
      deleteOptions: { preconditions: { uid } },
    };
    const call = this.#cluster.api(`api/v1/namespaces/${namespace}/pods/${name}/eviction`);
    const reply = await send({ ...call, method: 'POST', body, signal });
    if (succeeded(reply)) return;
    const answer = `the API answered ${describe(reply)}`;
    // A pod under two budgets gets a 500, and is as undisturbed as after a 429.
    if (reply.status < 500 || reply.text.includes('PodDisruptionBudget')) throw moveRefusal(move, answer);
    throw new ForerunError('MOVE_FAILED', `Evicting ${move.workload} failed: ${answer}`);
  }

  async #landing(evicted: Pod, signal: AbortSignal): Promise<MoveResult> {
    for (;;) {
      const pod = this.#replacementOf(evicted);
      const ready = pod?.status?.conditions?.some(
        ({ type, status }) => type === 'Ready' && status === 'True',
      );
      if (pod && ready) return { workload: idOf(pod), host: pod.spec?.nodeName };
      await sleep(LOOK_SECONDS, signal);
    }
  }

  #replacementOf(evicted: Pod): Pod | undefined {
    const claimed = this.#cluster.steering.replacementOf(evicted);
    const pod = claimed && this.#cluster.pods.items.get(claimed.id);
    return pod?.metadata.uid === claimed?.uid ? pod : undefined;
  }

  #late(evicted: Pod): ForerunError {
    const pod = this.#replacementOf(evicted);
    const why = pod?.status?.conditions?.find(({ status, message }) => status !== 'True' && message)?.message;
    const state = pod
      ? `its replacement ${idOf(pod)} is not ready${why ? ` (${why})` : ''}`
      : 'it has no replacement';
    return new ForerunError(
      'TIMEOUT',
      `${idOf(evicted)} was evicted, and after ${this.#timeoutSeconds} s ${state}`,
    );
  }
}
