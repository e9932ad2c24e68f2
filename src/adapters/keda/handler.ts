import { checkFunction, checkInteger } from '../../core/checks.js';
import type { ReplicaAdvice } from '../../advice/replica-advisor.js';
import { type Handler, type HandlerOptions, jsonHandler, Rejection } from '../http/handler.js';

/** Gives the present advice, as from `ReplicaAdvisor.advise`, or undefined when there is none. */
export type Advise = (options: {
  signal: AbortSignal;
}) => ReplicaAdvice | undefined | Promise<ReplicaAdvice | undefined>;

/**
 * Serves replica advice as JSON. Point the scaler at `replicas` with a target of 1. KEDA reads anything odd in a
 * 200 as zero, so missing, failed or late advice is a 503, and the ScaledObject's fallback applies.
 */
export function kedaHandler(advise: Advise, options: HandlerOptions = {}): Handler {
  checkFunction('advise', advise);
  return jsonHandler(options, {
    method: 'GET',
    maxBodyBytes: 1024,
    async answer({ signal }) {
      const advice = await advise({ signal });
      if (advice === undefined)
        throw new Rejection(503, 'There is no advice yet: no queued job has a prediction');
      checkInteger("The advice's replicas", advice?.replicas, 0);
      return advice;
    },
  });
}
