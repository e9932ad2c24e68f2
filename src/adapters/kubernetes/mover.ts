import { moveFailure, type Mover } from '../../act/mover.js';
import { checkPositive, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { sleep, withTimeout } from '../../core/time.js';
import { checkMove, type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import { type Eviction, KubernetesCluster } from './cluster.js';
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
  /** It ends every move by its own limits, so a `Rebalancer` sets none. */
  readonly timeoutSeconds: number = Infinity;
  readonly #cluster: KubernetesCluster;
  readonly #readySeconds: number;

  constructor(cluster: KubernetesCluster, options: EvictionMoverOptions = {}) {
    if (!(cluster instanceof KubernetesCluster))
      throw invalid('cluster', 'the result of await KubernetesCluster.connect()', cluster);
    const { timeoutSeconds = 600 } = checkOptions('EvictionMover', options, ['timeoutSeconds']);
    this.#cluster = cluster;
    this.#readySeconds = checkPositive('timeoutSeconds', timeoutSeconds);
  }

  /** Resolves once the replacement is ready, with its id and the node that it landed on. */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const outer = signalOf('move', options);
    outer?.throwIfAborted();
    const pod = this.#movablePod(checkMove('move', move));
    const { evictions, pods } = this.#cluster;
    const { uid } = controllerOf(pod)!;
    if (evictions.has(uid)) throw moveRefusal(move, 'another pod of its controller is moving');
    const siblings = [...pods.items.values()].filter((other) => controllerOf(other)?.uid === uid);
    const eviction = {
      move,
      older: new Set(siblings.map(({ metadata }) => metadata.uid)),
      stop: new AbortController(),
    };
    const signal = AbortSignal.any(outer ? [outer, eviction.stop.signal] : [eviction.stop.signal]);
    // Before the request, since the replacement can reach the extender sooner than the answer reaches us.
    evictions.set(uid, eviction);
    try {
      await this.#evict(move, pod, signal);
      const landing = (stop: AbortSignal): Promise<MoveResult> => this.#landing(eviction, stop);
      return await withTimeout(this.#readySeconds, () => this.#late(eviction), landing, signal);
    } finally {
      evictions.delete(uid);
    }
  }

  #movablePod(move: Move): Pod {
    const { nodes, pods, isWatched } = this.#cluster;
    if (!isWatched) throw moveRefusal(move, 'the cluster is not being watched just now');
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
    const path = `api/v1/namespaces/${namespace}/pods/${name}/eviction`;
    const reply = await this.#cluster.api.send(path, { body, signal });
    if (reply.succeeded) return;
    const answer = reply.describe();
    // A pod under two budgets gets a 500, and is as undisturbed as after a 429.
    if (reply.status < 500 || reply.text.includes('PodDisruptionBudget')) throw moveRefusal(move, answer);
    throw moveFailure(move, answer);
  }

  async #landing(eviction: Eviction, signal: AbortSignal): Promise<MoveResult> {
    for (;;) {
      const pod = this.#replacementOf(eviction);
      if (pod?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'))
        return { workload: idOf(pod), host: pod.spec?.nodeName };
      await sleep(LOOK_SECONDS, signal);
    }
  }

  /** As the watch last saw it. */
  #replacementOf({ replacement }: Eviction): Pod | undefined {
    const pod = replacement && this.#cluster.pods.items.get(idOf(replacement));
    return pod?.metadata.uid === replacement?.metadata.uid ? pod : undefined;
  }

  #late(eviction: Eviction): ForerunError {
    const pod = this.#replacementOf(eviction);
    const why = pod?.status?.conditions?.find(({ status, message }) => status !== 'True' && message)?.message;
    const state = pod
      ? `its replacement ${idOf(pod)} is not ready${why ? ` (${why})` : ''}`
      : 'it has no replacement';
    const message = `${eviction.move.workload} was evicted, and after ${this.#readySeconds} s ${state}`;
    return new ForerunError('TIMEOUT', message);
  }
}
