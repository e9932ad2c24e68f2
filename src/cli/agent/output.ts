import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AgentStep, MoveNotice } from '../../act/agent/step.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { formatInstant } from '../../core/format.js';
import type { Address } from '../../probe/network.js';
import { printable } from '../output.js';

const VERBS: Record<MoveNotice['status'], string> = {
  'dry-run': 'would move',
  started: 'moving',
  moved: 'moved',
  refused: 'could not move',
  failed: 'failed to move',
};

/** A function that gives a line for each thing that has changed since the step it was last given. */
export function changeLog(): (step: AgentStep) => string[] {
  let before = new Map<string, string>();
  let wasDeciding = false;
  return ({ time, deciding, workloads, moves }) => {
    // What stays true from step to step is said once, under a key that leaves out its changing figures.
    const facts = new Map<string, string>();
    for (const { id, host } of workloads) {
      const place = host === undefined ? 'outside every CPU set' : `on ${host}`;
      facts.set(`watch\n${id}`, `watching ${id} ${place}`);
    }
    for (const { status, workload, from, to, reason, error } of moves) {
      const line = `${VERBS[status]} ${workload} from ${from} to ${to}`;
      facts.set(`${status}\n${workload}\n${to}`, status === 'moved' ? line : `${line}: ${error ?? reason}`);
    }
    const lines = [...facts].flatMap(([key, line]) => (before.has(key) ? [] : line));
    if (deciding !== wasDeciding)
      lines.unshift(deciding ? 'this agent decides' : 'this agent no longer decides');
    before = facts;
    wasDeciding = deciding;
    return lines.map((line) => `${formatInstant(time)}  ${printable(line)}`);
  };
}

/** Answers `GET /metrics` with the text that `metrics` gives. */
export async function serveMetrics({ host, port }: Address, metrics: () => string): Promise<Server> {
  const server = createServer(({ method, url }, response) => {
    if (method !== 'GET' || url?.split('?')[0] !== '/metrics') response.writeHead(404).end();
    else
      response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(metrics());
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new ForerunError('UNSUPPORTED', `cannot serve metrics: ${messageOf(error)}`, { cause: error });
  }
  return server;
}
