import type { Move } from '../../schedule/decision.js';
import { controllerOf, idOf, type Pod } from './objects.js';

interface Awaited {
  move: Move;
  /** The uids of the controller's pods at the eviction. */
  older: Set<string | undefined>;
  replacement?: { id: string; uid?: string };
}

/**
 * Tells which new pod replaces an evicted one. Nothing in a pod says so: it is taken to be the first that the same
 * controller makes afterwards, so each controller has one move at a time.
 */
export class Steering {
  readonly #byController = new Map<string | undefined, Awaited>();

  /** False, and nothing changes, if the pod's controller already has a move under way. */
  begin(move: Move, pod: Pod, pods: Iterable<Pod>): boolean {
    const { uid } = controllerOf(pod)!;
    if (this.#byController.has(uid)) return false;
    const older = new Set<string | undefined>();
    for (const other of pods) if (controllerOf(other)?.uid === uid) older.add(other.metadata.uid);
    this.#byController.set(uid, { move, older });
    return true;
  }

  end(evicted: Pod): void {
    this.#byController.delete(controllerOf(evicted)!.uid);
  }

  /** The move that this pod completes, if any. Either the watch or the extender may be the first to ask. */
  claim(pod: Pod): Move | undefined {
    const controller = controllerOf(pod);
    const awaited = controller && this.#byController.get(controller.uid);
    const { uid } = pod.metadata;
    if (!awaited || awaited.older.has(uid)) return undefined;
    if (controller.kind === 'StatefulSet' && idOf(pod) !== awaited.move.workload) return undefined;
    awaited.replacement ??= { id: idOf(pod), uid };
    return awaited.replacement.uid === uid ? awaited.move : undefined;
  }

  /** A replacement that is gone makes way for the next. */
  release(pod: Pod): void {
    const awaited = this.#byController.get(controllerOf(pod)?.uid);
    if (awaited && awaited.replacement?.uid === pod.metadata.uid) awaited.replacement = undefined;
  }

  replacementOf(evicted: Pod): Awaited['replacement'] {
    return this.#byController.get(controllerOf(evicted)!.uid)?.replacement;
  }
}
