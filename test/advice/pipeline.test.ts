import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { graphOf, pathsToEnd } from '../../src/advice/graph.js';
import { Simulator } from '../../src/advice/simulator.js';
import { evidenceOf } from '../../src/advice/pipeline/durations.js';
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

it('recovers a normal observation from its likelihood', () => {
  const { score, variance } = evidenceOf((z) => -((z - 2) ** 2) / (2 * 0.25))!;
  expect(score).toBeCloseTo(2, 2);
  expect(variance).toBeCloseTo(0.25, 2);
});
