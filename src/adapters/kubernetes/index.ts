/**
 * A scheduler extender and an evicting mover for Kubernetes.
 *
 * @module forerun/kubernetes
 */
export type { Handler, HandlerOptions } from '../http/handler.js';
export type { KubeConfigLike } from './api.js';
export { KubernetesCluster, type KubernetesOptions } from './cluster.js';
export { type ExtenderOptions, schedulerExtender } from './extender.js';
export { EvictionMover, type EvictionMoverOptions } from './mover.js';
export type { Container, KubernetesNode, NodeRequirement, ObjectMetadata, Pod } from './objects.js';
