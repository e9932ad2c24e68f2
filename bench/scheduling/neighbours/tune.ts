import { mean, sum } from '../../../src/core/statistics.js';
import { agent, type Policy, reactive } from './policies.js';
import { SCENARIOS, trialOf, TUNING_SEEDS } from './scenarios.js';
import { simulate } from './simulated.js';

const REACTIVE_GRID = [0.4, 0.7, 1].flatMap((alpha) =>
  [0.2, 0.4, 0.6].flatMap((trigger) =>
    [0.3, 0.6, 0.8, 0.95].flatMap((busiest) =>
      [0, 1].map((cooldownSeconds) => ({ alpha, trigger, busiest, cooldownSeconds })),
    ),
  ),
);
const AGENT_GRID = [1, 1.5, 2].flatMap((lookaheadSeconds) =>
  [0.1, 0.2].map((moveCostSeconds) => ({ lookaheadSeconds, moveCostSeconds, cooldownSeconds: 0 })),
);

/** Seconds in each scenario. A reactive policy remembers too little to gain from a history. */
async function secondsOf(policy: Policy | undefined, cold = true): Promise<number[]> {
  const seconds = [];
  for (const scenario of Object.values(SCENARIOS)) {
    const results = [];
    for (const seed of TUNING_SEEDS) results.push(await simulate(trialOf(scenario, seed), policy, cold));
    seconds.push(sum(results.map((result) => result.seconds)));
  }
  return seconds;
}

/** For each policy, the one setting that saves most on average over all scenarios, in simulation. */
export async function tune() {
  const stayingPut = await secondsOf(undefined);
  const best = async <Settings>(grid: Settings[], run: (settings: Settings) => Promise<number[]>) => {
    const savings = [];
    for (const settings of grid)
      savings.push(mean((await run(settings)).map((each, index) => 1 - each / stayingPut[index]!)));
    return { settings: grid[savings.indexOf(Math.max(...savings))], saved: Math.max(...savings) };
  };
  return {
    reactive: await best(REACTIVE_GRID, (settings) => secondsOf(reactive(settings))),
    agent: await best(AGENT_GRID, (settings) => secondsOf(agent(settings, false), false)),
  };
}
