import { mean } from '../../../src/core/statistics.js';
import { type LiveScenario, startsOf, TUNING_SEEDS } from './jobs.js';
import { runModel } from './model.js';
import { byDefault, type LivePolicy, reactive, record, train } from './policies.js';

/** The best settings of the reactive and the default policy in the model of a scenario, from grids of equal size. */
export async function tune(scenario: LiveScenario) {
  const classifiers = await train(await record(scenario, runModel));
  const secondsOf = (policy?: LivePolicy) =>
    mean(TUNING_SEEDS.map((seed) => runModel(startsOf(scenario, seed), policy).seconds));
  const best = <Settings>(grid: Settings[], policyOf: (settings: Settings) => LivePolicy) =>
    grid
      .map((settings) => ({ settings, seconds: secondsOf(policyOf(settings)) }))
      .reduce((one, other) => (other.seconds < one.seconds ? other : one));
  const cooldowns = [0.5, 0];
  return {
    staticSeconds: secondsOf(),
    reactive: best(
      [0.3, 0.6, 1].flatMap((alpha) =>
        [0.6, 0.75, 0.9].flatMap((threshold) =>
          cooldowns.map((cooldownSeconds) => ({ alpha, threshold, cooldownSeconds })),
        ),
      ),
      reactive,
    ),
    default: best(
      [0.3, 0.6, 1.2].flatMap((lookaheadSeconds) =>
        [0.3, 0.15, 0.05].flatMap((share) =>
          cooldowns.map((cooldownSeconds) => ({
            lookaheadSeconds,
            moveCostSeconds: share * lookaheadSeconds,
            cooldownSeconds,
          })),
        ),
      ),
      (settings) => byDefault(classifiers, settings),
    ),
  };
}
