import { moveFailure } from '../../act/mover.js';
import { checkFunction, checkName, checkPositive, checkSignal } from '../../core/checks.js';
import type { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { orDefault, readOptions } from '../../core/options.js';
import { optional } from '../../core/shapes.js';
import type { Move } from '../../schedule/decision.js';
import { checkScheduler, type Scheduler } from '../../schedule/scheduler.js';
import type { HostSpec, WorkloadSpec } from '../../schedule/specs.js';
import type { Service } from '../http/client.js';
import { connectApi, type KubeConfigLike } from './api.js';
import { hostOf, workloadOf } from './describe.js';
import { Mirror } from './mirror.js';
import { controllerOf, idOf, type KubernetesNode, type Pod } from './objects.js';

/** Settings of {@link KubernetesCluster.connect}. */
export interface KubernetesOptions {
  /** It is told of every node and pod. Report the pods' outlooks to it under the id `namespace/name`. */
  scheduler: Scheduler;
  /** The path of a kubeconfig, or a loaded `KubeConfig`. There is no default, so that no cluster is reached by accident. */
  kubeconfig: KubeConfigLike | string;
  /** The kube-scheduler profile that calls the extender. If set, pods of other schedulers are never moved. */
  schedulerName?: string;
  /** Amends what is made of a node, for instance with its disk's bytes per second as `capacity.io`. */
  describeNode?: (host: HostSpec, node: KubernetesNode) => HostSpec;
  /** Amends what is made of a pod, for instance its `kind`, `demand` or `pinned`. */
  describePod?: (workload: WorkloadSpec, pod: Pod) => WorkloadSpec;
  /** For each request. Default 30. */
  timeoutSeconds?: number;
  /** Hears of lost watches, which are resumed. By default they go to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
  /** Aborts connecting. */
  signal?: AbortSignal;
}

/** A move under way. Nothing says which pod replaces the evicted one: it is taken to be its controller's next. */
export interface Eviction {
  move: Move;
  /** The uids of the controller's pods at the eviction. */
  older: Set<string | undefined>;
  replacement?: Pod;
  /** Ends the move. */
  stop: AbortController;
}

const NOT_ENDED = { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' };

/** Keeps a scheduler's hosts and workloads in step with a cluster's nodes and pods, until it is closed. */
export class KubernetesCluster {
  readonly scheduler: Scheduler;
  /** @internal */
  readonly api: Service;
  /** @internal */
  readonly nodes: Mirror<KubernetesNode>;
  /** @internal */
  readonly pods: Mirror<Pod>;
  /**
   * By the uid of the pod's controller, which has one move at a time.
   * @internal
   */
  readonly evictions = new Map<string | undefined, Eviction>();
  readonly #options: KubernetesOptions;
  readonly #closing = new AbortController();
  readonly #hosts = new Set<string>();
  #following: Promise<unknown> = Promise.resolve();

  private constructor(api: Service, options: KubernetesOptions) {
    this.api = api;
    this.scheduler = options.scheduler;
    this.#options = options;
    const notices = new Notices(options.onWarning);
    this.nodes = new Mirror(api, notices, 'api/v1/nodes', {}, this.#onNode.bind(this));
    this.pods = new Mirror(api, notices, 'api/v1/pods', NOT_ENDED, this.#onPod.bind(this));
  }

  /** Resolves once the scheduler knows every node and pod. */
  static async connect(options: KubernetesOptions): Promise<KubernetesCluster> {
    const settings = readOptions('KubernetesCluster.connect', options, {
      scheduler: checkScheduler,
      kubeconfig: () => options.kubeconfig,
      schedulerName: optional(checkName),
      describeNode: optional(checkFunction),
      describePod: optional(checkFunction),
      timeoutSeconds: orDefault(checkPositive, 30),
      onWarning: optional(checkFunction),
      signal: () => checkSignal(options.signal),
    });
    const api = await connectApi(settings.kubeconfig, settings.timeoutSeconds);
    const cluster = new KubernetesCluster(api, settings);
    const mirrors = [cluster.nodes, cluster.pods];
    for (const mirror of mirrors) await mirror.list(settings.signal);
    cluster.#following = Promise.all(mirrors.map((mirror) => mirror.follow(cluster.#closing.signal)));
    return cluster;
  }

  /** Stops watching. Moves under way fail at once, even one whose eviction is still unanswered. */
  async close(): Promise<void> {
    this.#closing.abort();
    for (const { move, stop } of this.evictions.values())
      stop.abort(moveFailure(move, 'the cluster was closed meanwhile; it may have been evicted'));
    await this.#following;
  }

  /** @internal */
  get isWatched(): boolean {
    return !this.#closing.signal.aborted && !this.nodes.behind && !this.pods.behind;
  }

  /**
   * The move that this pod completes, if any. Either the watch or the extender may be the first to ask.
   * @internal
   */
  claim(pod: Pod): Move | undefined {
    const controller = controllerOf(pod);
    const eviction = this.evictions.get(controller?.uid);
    if (!eviction || eviction.older.has(pod.metadata.uid)) return undefined;
    if (controller!.kind === 'StatefulSet' && idOf(pod) !== eviction.move.workload) return undefined;
    eviction.replacement ??= pod;
    return eviction.replacement.metadata.uid === pod.metadata.uid ? eviction.move : undefined;
  }

  /** @internal */
  describe(pod: Pod): WorkloadSpec {
    const workload = workloadOf(pod, this.#options.schedulerName);
    return { ...workload, ...this.#options.describePod?.(workload, pod), id: workload.id };
  }

  #onNode(id: string, node: KubernetesNode | undefined): void {
    if (!node) {
      this.#hosts.delete(id);
      return this.scheduler.removeHost(id);
    }
    const host = hostOf(node);
    this.scheduler.setHost({ ...host, ...this.#options.describeNode?.(host, node), id });
    if (this.#hosts.has(id)) return;
    this.#hosts.add(id);
    // The two watches keep no order between them, so its pods may have been seen first.
    for (const [podId, pod] of this.pods.items) if (pod.spec?.nodeName === id) this.pods.set(podId, pod);
  }

  #onPod(id: string, pod: Pod | undefined, before: Pod | undefined): void {
    if (before && before.metadata.uid !== pod?.metadata.uid) {
      // A replacement that is gone makes way for the next.
      const eviction = this.evictions.get(controllerOf(before)?.uid);
      if (eviction && eviction.replacement?.metadata.uid === before.metadata.uid)
        eviction.replacement = undefined;
      this.scheduler.removeWorkload(id);
    }
    if (!pod) return;
    this.claim(pod);
    const host = pod.spec?.nodeName;
    const hasEnded = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
    if (host === undefined || !this.#hosts.has(host) || hasEnded) this.scheduler.removeWorkload(id);
    else this.scheduler.setWorkload({ ...this.describe(pod), host });
  }
}
