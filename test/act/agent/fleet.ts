import { Agent } from '../../../src/index.js';

/**
 * Machines of one core on a clock that the test drives. `where` is each workload's machine, and every workload wants
 * a whole core. `strangers` is the unregistered load on each machine.
 */
export function fleet(where, strangers = {}) {
  const world = {
    time: 1e12,
    where,
    strangers,
    /** Every call of a mover. */
    moves: [],
    warnings: [],
    /** What a mover does; by default the workload arrives at once. */
    onMove: async ({ workload, to }) => void (where[workload] = to),
    agentOn,
    run,
  };

  function agentOn(host, options = {}) {
    const here = () => Object.keys(where).filter((id) => where[id] === host);
    const total = () => here().length + (strangers[host] ?? 0);
    return new Agent({
      host,
      now: () => world.time,
      hosts: { read: async () => [{ id: host, capacity: { cpu: 1 }, use: { cpu: Math.min(1, total()) } }] },
      sources: [
        {
          read: async () => here().map((id) => ({ id, use: { cpu: 1 / total(), waiting: 1 - 1 / total() } })),
        },
      ],
      mover: { move: (move, given) => (world.moves.push({ ...move, by: host }), world.onMove(move, given)) },
      dryRun: false,
      forecasts: false,
      onWarning: (warning) => world.warnings.push(warning),
      ...options,
    });
  }

  /** Steps each agent in turn every 3 s, and gives all the steps. */
  async function run(seconds, ...agents) {
    const steps = [];
    for (let passed = 0; passed < seconds; passed += 3) {
      world.time += 3000;
      for (const agent of agents) steps.push(await agent.step());
      await new Promise((resolve) => setImmediate(resolve));
    }
    return steps;
  }
  return world;
}

export const statusesOf = (steps) => steps.flatMap(({ moves }) => moves.map(({ status }) => status));

/** A move that goes on until it is aborted. */
export const endless = (_move, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
