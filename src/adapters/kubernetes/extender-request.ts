import * as v from 'valibot';
import { Rejection } from '../http/handler.js';
import type { Pod } from './objects.js';

export interface ExtenderRequest {
  pod: Pod;
  names: string[];
  /** The whole nodes, in the order of `names`, unless the scheduler is `nodeCacheCapable`. */
  nodes?: unknown[];
}

const name = (longest: number): v.GenericSchema<string> =>
  v.pipe(v.string(), v.nonEmpty(), v.maxLength(longest), v.regex(/^[^\0\p{Cs}]*$/u));
const TEXTS = v.optional(v.record(v.string(), v.string()));
const CONTAINERS = v.nullish(v.array(v.object({})));

/** What has to hold for a pod to be read without a crash. */
const POD = v.object({
  metadata: v.object({
    name: name(253),
    namespace: v.optional(name(63)),
    labels: v.optional(v.record(v.string(), v.pipe(v.string(), v.regex(/^[\w.-]{0,63}$/)))),
    annotations: TEXTS,
    ownerReferences: v.optional(v.array(v.object({ kind: v.string(), name: name(253), uid: v.string() }))),
  }),
  spec: v.optional(v.object({ containers: CONTAINERS, initContainers: CONTAINERS, volumes: CONTAINERS })),
});

const REQUEST = v.object({
  Pod: POD,
  NodeNames: v.nullish(v.array(v.string())),
  // Go writes an empty list as null.
  Nodes: v.nullish(
    v.object({ items: v.nullable(v.array(v.object({ metadata: v.object({ name: v.string() }) }))) }),
  ),
});

export function readRequest(body: unknown): ExtenderRequest {
  const { issues } = v.safeParse(REQUEST, body, { abortEarly: true });
  if (issues) throw new Rejection(400, `${v.getDotPath(issues[0]) ?? 'The body'} is missing or malformed`);
  // The original, since the checked copy lacks the fields that the schema does not name.
  const { Pod: pod, NodeNames: names, Nodes: list } = body as v.InferOutput<typeof REQUEST> & { Pod: Pod };
  if (names) return { pod, names };
  if (!list) throw new Rejection(400, 'Either NodeNames or Nodes is needed');
  const nodes = list.items ?? [];
  return { pod, names: nodes.map(({ metadata }) => metadata.name), nodes };
}
