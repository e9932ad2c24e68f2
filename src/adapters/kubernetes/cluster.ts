import { setMaxListeners } from 'node:events';
import { checkFunction, checkName, checkPositive, checkSignal, invalid } from '../../core/checks.js';
import type { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { checkOptions } from '../../core/options.js';
import { Scheduler } from '../../schedule/scheduler.js';
import type { HostSpec, WorkloadSpec } from '../../schedule/specs.js';
import { type Api, connectApi, type KubeConfigLike } from './api.js';
import { hostOf, workloadOf } from './describe.js';
import { Mirror } from './mirror.js';
import { hasEnded, type KubernetesNode, type Pod } from './objects.js';
import { Steering } from './steering.js';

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

const NOT_ENDED = { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' };

/** Keeps a scheduler's hosts and workloads in step with a cluster's nodes and pods, until it is closed. */
export class KubernetesCluster {
  readonly scheduler: Scheduler;
  /** @internal */
  readonly api: Api;
  /** @internal */
  readonly nodes: Mirror<KubernetesNode>;
  /** @internal */
  readonly pods: Mirror<Pod>;
  /** @internal */
  readonly steering: Steering = new Steering();
  readonly #options: KubernetesOptions;
  readonly #notices: Notices;
  readonly #closing = new AbortController();
  readonly #hosts = new Set<string>();
  #following: Promise<unknown> = Promise.resolve();

  private constructor(api: Api, notices: Notices, options: KubernetesOptions) {
    // Each move under way listens.
    setMaxListeners(0, this.#closing.signal);
    this.api = api;
    this.scheduler = options.scheduler;
    this.#notices = notices;
    this.#options = { ...options };
    this.nodes = new Mirror(api, 'api/v1/nodes', {}, (id, node) =>
      this.#guard(id, () => this.#onNode(id, node)),
    );
    this.pods = new Mirror(api, 'api/v1/pods', NOT_ENDED, (id, pod, before) =>
      this.#guard(id, () => this.#onPod(id, pod, before)),
    );
  }

  /** Resolves once the scheduler knows every node and pod. */
  static async connect(options: KubernetesOptions): Promise<KubernetesCluster> {
    const { scheduler, schedulerName, describeNode, describePod, signal } = checkOptions(
      'KubernetesCluster.connect',
      options,
      [
        'scheduler',
        'kubeconfig',
        'schedulerName',
        'describeNode',
        'describePod',
        'timeoutSeconds',
        'onWarning',
        'signal',
      ],
    );
    if (!(scheduler instanceof Scheduler)) throw invalid('scheduler', 'a Scheduler', scheduler);
    if (schedulerName !== undefined) checkName('schedulerName', schedulerName);
    if (describeNode !== undefined) checkFunction('describeNode', describeNode);
    if (describePod !== undefined) checkFunction('describePod', describePod);
    checkSignal(signal)?.throwIfAborted();
    const notices = new Notices(options.onWarning);
    const api = await connectApi(
      options.kubeconfig,
      checkPositive('timeoutSeconds', options.timeoutSeconds ?? 30),
    );
    const cluster = new KubernetesCluster(api, notices, options);
    const mirrors = [cluster.nodes, cluster.pods];
    for (const mirror of mirrors) await mirror.list(signal);
    const onError = (error: unknown): void => notices.warn(error, 'no pod is moved until the watch is back');
    cluster.#following = Promise.all(
      mirrors.map((mirror) => mirror.follow(cluster.#closing.signal, onError)),
    );
    return cluster;
  }

  /** Stops watching. Moves under way fail at once, even one whose eviction is still unanswered. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#following;
  }

  /** @internal */
  get closing(): AbortSignal {
    return this.#closing.signal;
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
    for (const [podId, pod] of this.pods.items)
      if (pod.spec?.nodeName === id) this.#guard(podId, () => this.#onPod(podId, pod, pod));
  }

  #onPod(id: string, pod: Pod | undefined, before: Pod | undefined): void {
    if (before && before.metadata.uid !== pod?.metadata.uid) {
      this.steering.release(before);
      this.scheduler.removeWorkload(id);
    }
    if (!pod) return;
    this.steering.claim(pod);
    const host = pod.spec?.nodeName;
    if (host === undefined || !this.#hosts.has(host) || hasEnded(pod)) this.scheduler.removeWorkload(id);
    else this.scheduler.setWorkload({ ...this.describe(pod), host });
  }

  /** One odd object must not stop the watch. */
  #guard(id: string, update: () => void): void {
    try {
      update();
    } catch (error) {
      this.#notices.warn(error, `the scheduler was not told of ${id}`, 'INVALID_ARGUMENT');
    }
  }
}
