import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { graphOf, pathsToEnd } from '../../src/advice/graph.js';
import { forecastLevel } from '../../src/model/pipeline/level-forecast.js';
import { Simulator } from '../../src/advice/simulator.js';
import { evidenceOf } from '../../src/model/pipeline/shared-errors.js';
import { sum } from '../../src/core/statistics.js';

const pipelines = fc
  .array(
    fc.record({ seconds: fc.integer({ min: 1, max: 100 }), edges: fc.array(fc.nat(), { maxLength: 3 }) }),
    {
      minLength: 1,
      maxLength: 30,
    },
  )
  .map((steps) =>
    steps
      .map(({ seconds, edges }, index) => ({
        id: `${index}`,
        seconds,
        after: index ? edges.map((edge) => `${edge % index}`) : [],
      }))
      .reverse(),
  );

describe('playing a pipeline', () => {
  it("keeps to the edges and the workers, and ends within Graham's bounds", () => {
    fc.assert(
      fc.property(pipelines, fc.integer({ min: 1, max: 5 }), (steps, workers) => {
        const graph = graphOf(steps);
        const seconds = Float64Array.from(steps, (step) => step.seconds);
        const player = new Simulator(
          { count: steps.length, waiting: graph.sorted, running: [], next: graph.next },
          [{ slots: workers }],
        );
        const end = player.play((step) => seconds[step]);
        const { starts, ends } = player;
        graph.next.forEach((later, step) =>
          later.forEach((each) => expect(starts[each]).toBeGreaterThanOrEqual(ends[step]!)),
        );
        for (const moment of starts)
          expect(
            steps.filter((_, step) => starts[step]! <= moment && moment < ends[step]!).length,
          ).toBeLessThanOrEqual(workers);
        const [path, work] = [Math.max(...pathsToEnd(graph, seconds)), sum([...seconds]) / workers];
        expect(end).toBeGreaterThanOrEqual(Math.max(path, work));
        expect(end).toBeLessThanOrEqual(path + work);

        const critical = new Float64Array(steps.length);
        player.countCritical(critical);
        expect(sum(steps.map((step, index) => critical[index]! * step.seconds))).toBe(end);
      }),
      { seed: 1 },
    );
  });
});

describe('the level of the next execution', () => {
  const meanOf = (mixture: ReturnType<typeof forecastLevel>) =>
    sum(mixture.map(({ mean, weight }) => mean * weight));

  it('follows the size where it has, and ignores it where it has not', () => {
    const past = (exponent: number) =>
      [0, 1, 0.5, 2, 1.5].map((logSize) => ({
        logSteps: 3,
        logSize,
        level: 2 + exponent * logSize,
        variance: 0,
      }));
    expect(meanOf(forecastLevel(past(1), { logSteps: 3, logSize: 4 }))).toBeCloseTo(6, 1);
    expect(meanOf(forecastLevel(past(0), { logSteps: 3, logSize: 4 }))).toBeCloseTo(2, 1);
  });

  it('is a proper mixture for any history', () => {
    const number = (min: number, max: number) => fc.double({ min, max, noNaN: true });
    const setting = { logSteps: number(0, 12), logSize: fc.option(number(-30, 40), { nil: undefined }) };
    const past = fc.array(fc.record({ ...setting, level: number(-20, 20), variance: number(0, 30) }), {
      minLength: 1,
      maxLength: 16,
    });
    fc.assert(
      fc.property(past, fc.record(setting), (levels, next) => {
        const mixture = forecastLevel(levels, next);
        expect(sum(mixture.map(({ weight }) => weight))).toBeCloseTo(1);
        expect(mixture.every(({ mean, deviation }) => Number.isFinite(mean) && deviation > 0)).toBe(true);
      }),
      { seed: 1, numRuns: 40 },
    );
  });
});

it('recovers a normal observation from its likelihood', () => {
  const { score, variance } = evidenceOf((z) => -((z - 2) ** 2) / (2 * 0.25))!;
  expect(score).toBeCloseTo(2, 2);
  expect(variance).toBeCloseTo(0.25, 2);
});
