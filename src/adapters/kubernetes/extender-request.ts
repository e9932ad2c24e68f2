import { type Check, checkObject, checkText } from '../../core/checks.js';
import { fields, nullable, optional, record, where } from '../../core/shapes.js';
import { checkForeign, items, nullish, whole } from '../http/foreign-json.js';
import { Rejection } from '../http/handler.js';
import type { Pod } from './objects.js';

export interface ExtenderRequest {
  pod: Pod;
  names: string[];
  /** The whole nodes, in the order of `names`, unless the scheduler is `nodeCacheCapable`. */
  nodes?: unknown[];
}

const matching = (pattern: RegExp): Check<string> =>
  where(checkText, `text that matches ${String(pattern)}`, (text) => pattern.test(text));

// The lengths are those that Kubernetes allows.
const NAME = matching(/^[^\0\p{Cs}]{1,253}$/u);
const NAMESPACE = matching(/^[^\0\p{Cs}]{1,63}$/u);
const LABEL_VALUE = matching(/^[\w.-]{0,63}$/);
const OBJECTS = nullish(items(checkObject));

/** What has to hold for a pod to be read without a crash. */
const POD = fields({
  metadata: fields({
    name: NAME,
    namespace: optional(NAMESPACE),
    labels: optional(record(LABEL_VALUE)),
    annotations: optional(record(checkText)),
    ownerReferences: optional(items(fields({ kind: checkText, name: NAME, uid: checkText }))),
  }),
  spec: optional(fields({ containers: OBJECTS, initContainers: OBJECTS, volumes: OBJECTS })),
});

const REQUEST = fields({
  Pod: whole(POD) as Check<Pod>,
  NodeNames: nullish(items(checkText)),
  // Go writes an empty list as null.
  Nodes: nullish(
    fields({ items: nullable(items(whole(fields({ metadata: fields({ name: checkText }) })))) }),
  ),
});

export function readRequest(body: unknown): ExtenderRequest {
  const malformed = (place = 'The body'): Error => new Rejection(400, `${place} is missing or malformed`);
  const { Pod: pod, NodeNames: names, Nodes: list } = checkForeign(REQUEST, body, malformed);
  if (names) return { pod, names };
  if (!list) throw new Rejection(400, 'Either NodeNames or Nodes is needed');
  const nodes = list.items ?? [];
  return { pod, names: nodes.map(({ metadata }) => metadata.name), nodes };
}
