/**
 * Replica advice for KEDA's metrics-api scaler.
 *
 * @module forerun/keda
 */

import type { ReplicaAdvice } from '../../advice/replicas/replica-advisor.js';
import { checkFunction, checkInteger } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import {
  type Handler,
  HANDLER_OPTIONS,
  type HandlerOptions,
  jsonHandler,
  Rejection,
} from '../http/handler.js';

export type { Handler, HandlerOptions };

/**
 * Gives the present advice, as from `ReplicaAdvisor.advise`, or undefined when there is none. Advice for a
 * backlog from `queueBacklog`, or any with `alwaysAdvise`, is never missing, and is at least 1 while jobs wait.
 */
export type Advise = (options: {
  signal: AbortSignal;
}) => ReplicaAdvice | undefined | Promise<ReplicaAdvice | undefined>;

/**
 * Serves replica advice as JSON. Point the scaler at `replicas` with a target of 1. Missing, failed or late
 * advice is a 503 and never a guess, so that the ScaledObject's fallback applies.
 */
export function kedaHandler(advise: Advise, options: HandlerOptions = {}): Handler {
  checkFunction('advise', advise);
  return jsonHandler(checkOptions('kedaHandler', options, HANDLER_OPTIONS), {
    method: 'GET',
    maxBodyBytes: 1024,
    async answer({ signal }) {
      const advice = await advise({ signal });
      if (advice === undefined) throw new Rejection(503, 'There is no advice just now');
      checkInteger("The advice's replicas", advice?.replicas, 0);
      return advice;
    },
  });
}
