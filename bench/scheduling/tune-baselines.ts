import { ORACLE, oraclePolicy } from '../../src/evaluate/simulation/oracle.js';
import { play, type Policy, type Scenario } from '../../src/evaluate/simulation/world.js';
import { mean } from '../../src/core/statistics.js';
import { REACTIVE_GRID, reactivePolicy } from './reactive.js';
import { cutScenario, MOVE_PRICE, SHAPES, type Trace, TUNING_SEEDS } from './usage-scenarios.js';

/** What {@link tuneBaselines} gives. */
export const TUNED = [
  {
    reactive: { alpha: 0.05, trigger: 0.7, margin: 0.08, cooldownSteps: 5 },
    oracle: { lookaheadSteps: 300, movePrice: 10, severity: 10 },
    ruthlessOracle: { lookaheadSteps: 300, movePrice: 10, severity: 0 },
  },
  {
    reactive: { alpha: 0.3, trigger: 0.7, margin: 0.08, cooldownSteps: 5 },
    oracle: { lookaheadSteps: 15, movePrice: 10, severity: 10 },
    ruthlessOracle: { lookaheadSteps: 15, movePrice: 10, severity: 0 },
  },
  {
    reactive: { alpha: 0.1, trigger: 0.85, margin: 0.15, cooldownSteps: 30 },
    oracle: { lookaheadSteps: 100, movePrice: 10, severity: 10 },
    ruthlessOracle: { lookaheadSteps: 100, movePrice: 10, severity: 0 },
  },
  {
    reactive: { alpha: 0.1, trigger: 0.9, margin: 0.01, cooldownSteps: 30 },
    oracle: { lookaheadSteps: 30, movePrice: 10, severity: 10 },
    ruthlessOracle: { lookaheadSteps: 30, movePrice: 10, severity: 0 },
  },
];

/** For each shape of cluster, the best settings of the reactive policy and the oracles on the tuning seeds. */
export function tuneBaselines(traces: Trace[]) {
  return SHAPES.map((shape) => {
    const scenarios = TUNING_SEEDS.map((seed) => cutScenario(traces, shape, seed));
    const best = <Settings>(
      grid: Settings[],
      policyOf: (scenario: Scenario, settings: Settings) => Policy,
    ) => {
      const costs = grid.map((settings) =>
        mean(
          scenarios.map((scenario) => {
            const { overloadShare, moves } = play(scenario, policyOf(scenario, settings));
            return overloadShare * scenario.steps * scenario.demands.length + MOVE_PRICE * moves;
          }),
        ),
      );
      return grid[costs.indexOf(Math.min(...costs))]!;
    };
    const oracles = (severity: number) =>
      [15, 30, 100, 300].map((lookaheadSteps) => ({ lookaheadSteps, movePrice: MOVE_PRICE, severity }));
    return {
      reactive: best(REACTIVE_GRID, reactivePolicy),
      oracle: best(oracles(ORACLE.severity), oraclePolicy),
      ruthlessOracle: best(oracles(0), oraclePolicy),
    };
  });
}
