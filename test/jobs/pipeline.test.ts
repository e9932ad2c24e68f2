import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { Random } from '../../src/core/random.js';
import { sum } from '../../src/core/statistics.js';
import { Forerun, type PipelineStep } from '../../src/index.js';

let forerun: Forerun;
beforeEach(async () => {
  forerun = await Forerun.open({ store: ':memory:', probe: false });
});
afterEach(() => forerun.close());

async function teach(times: Record<string, number>, executions = 12) {
  const random = new Random(1);
  for (let execution = 0; execution < executions; execution++)
    for (const [job, seconds] of Object.entries(times))
      await forerun.record(job, {
        seconds: seconds * Math.exp(0.05 * random.normal()),
        execution: `${execution}`,
      });
}

const step = (id: string, ...after: string[]): PipelineStep => ({ id, job: id, after });
const fan = (count: number): PipelineStep[] =>
  Array.from({ length: count }, (_, index) => ({ id: `${index}`, job: 'map' }));
const expectNear = (value: number, expected: number, share = 0.1) =>
  expect(Math.abs(value / expected - 1), `${value} beside ${expected}`).toBeLessThan(share);

describe('predictPipeline', () => {
  it('starts the critical work first, and gives each step its times', async () => {
    await teach({ a: 30, b: 30, head: 10, tail: 100 });
    const steps = [step('a'), step('b'), step('head'), step('tail', 'head')];
    const forecast = (await forerun.predictPipeline(steps, { workers: 2 }))!;
    expect(forecast.order.slice(0, 2)).toEqual(['head', 'tail']);
    expectNear(forecast.seconds, 110);
    expect(forecast.steps.map(({ critical }) => Math.round(critical))).toEqual([0, 0, 1, 1]);
    expectNear(forecast.steps[3]!.startSeconds, 10);
    expect(forecast.probabilityWithin(forecast.quantile(0.8))).toBeCloseTo(0.8, 2);
    expectNear((await forerun.predictPipeline(steps, { workers: 1 }))!.seconds, 170);
  });

  it('counts from now as steps start and finish', async () => {
    await teach({ a: 100, b: 50 });
    const left = async (a: object, b = {}) =>
      (await forerun.predictPipeline([
        { ...step('a'), ...a },
        { ...step('b', 'a'), ...b },
      ]))!;
    const underWay = await left({ startedAt: Date.now() - 60_000 });
    expectNear(underWay.seconds, 90);
    expect(underWay.order).toEqual(['b']);
    expectNear((await left({ done: true })).seconds, 50);
    expect((await left({ startedAt: Date.now() - 1000_000 })).seconds).toBeGreaterThan(150);
    const over = await left({ done: true }, { done: true });
    expect([over.seconds, over.high, over.probabilityWithin(0)]).toEqual([0, 0, 1]);
  });

  it.each([
    ['a chain of jobs', [...'abcdef'].map((id) => step(id))],
    ['many steps of one job', fan(12)],
  ])('keeps its range honest when the steps of %s err together', async (_, steps) => {
    const random = new Random(2);
    const held = [];
    for (let execution = 0; execution < 60; execution++) {
      const forecast = await forerun.predictPipeline(steps, { workers: 1 });
      const level = 0.4 * random.normal();
      const times = steps.map(() => 10 * Math.exp(level + 0.1 * random.normal()));
      if (execution >= 10) held.push(Number(forecast!.low <= sum(times) && sum(times) <= forecast!.high));
      for (const [index, { job }] of steps.entries())
        await forerun.record(job, { seconds: times[index]!, execution: `${execution}` });
    }
    expect(sum(held) / held.length).toBeGreaterThanOrEqual(0.8);
    expect(sum(held)).toBeLessThan(held.length);
  });

  it('takes finished steps as a sign of the rest, however unusual', async () => {
    const random = new Random(3);
    const record = async (count: number, seconds: number, execution: string) => {
      for (let run = 0; run < count; run++)
        await forerun.record('map', { seconds: seconds * Math.exp(0.1 * random.normal()), execution });
    };
    for (const execution of 'abcde') await record(20, 10, execution);
    await record(10, 40, 'slow');
    const steps = fan(20).map((each, index) => ({ ...each, done: index < 10 }));
    expectNear((await forerun.predictPipeline(steps, { workers: 1 }))!.seconds, 400, 0.35);
  });

  it.each([0, 1])('follows the size of an execution as far as earlier ones did (power %i)', async (power) => {
    for (const size of [1, 3, 2, 8, 5])
      for (let run = 0; run < 4; run++)
        await forerun.record('map', { seconds: 7 * size ** power, size, execution: `${size}` });
    const steps = fan(4).map((each) => ({ ...each, size: 50 }));
    expectNear((await forerun.predictPipeline(steps))!.seconds, 7 * 50 ** power);
  });

  it('tells executions apart by their number of steps', async () => {
    for (const [execution, count] of [3, 12, 3, 12, 3, 12].entries())
      for (let run = 0; run < count; run++)
        await forerun.record('map', { seconds: 120 / count, execution: `${execution}` });
    expectNear((await forerun.predictPipeline(fan(3)))!.seconds, 40);
    expectNear((await forerun.predictPipeline(fan(12)))!.seconds, 10);
  });

  it('gives a finite range after any executions', async () => {
    const magnitude = fc.double({ min: -15, max: 20, noNaN: true }).map(Math.exp);
    const size = fc.option(fc.oneof(fc.constant(0), magnitude), { nil: undefined });
    const runs = fc.array(fc.record({ seconds: magnitude, size, execution: fc.constantFrom(...'abc') }), {
      minLength: 1,
      maxLength: 12,
    });
    let jobs = 0;
    await fc.assert(
      fc.asyncProperty(runs, size, async (history, size) => {
        const job = `job ${jobs++}`;
        for (const run of history) await forerun.record(job, run);
        const steps = fan(3).map((each, index) => ({ ...each, job, size, done: index === 0 }));
        const { low, seconds, high } = (await forerun.predictPipeline(steps))!;
        expect([low >= 0, low <= seconds, seconds <= high, high < Infinity]).not.toContain(false);
      }),
      { seed: 1, numRuns: 30 },
    );
  });

  it('expects shorter steps of work that is split into more of them', async () => {
    for (const count of [5, 20, 8, 28, 6, 14, 24, 10])
      for (let run = 0; run < count; run++)
        await forerun.record('map', { seconds: 600 / count, execution: `of ${count}` });
    const [few, many] = [await forerun.predictPipeline(fan(7)), await forerun.predictPipeline(fan(26))];
    expect(few!.seconds / many!.seconds).toBeGreaterThan(2);
  });

  it('predicts a lone step of a job that is usually parallel from its executions', async () => {
    for (const [execution, seconds] of [10, 11, 10, 9].entries())
      for (const share of [0.1, 0.5, 1, 2.4])
        await forerun.record('map', { seconds: seconds * share, execution: `${execution}` });
    const { low, high } = (await forerun.predictPipeline(fan(1)))!;
    expect([low < 2, high > 20, high < 60]).toEqual([true, true, true]);
    const running = (await forerun.predictPipeline([{ ...fan(1)[0]!, startedAt: Date.now() - 15_000 }]))!;
    expect([running.seconds > 2, running.seconds < 25]).toEqual([true, true]);
  });

  it('tells the steps of one job apart by their labels', async () => {
    const steps = fan(8).map((each, index) => ({ ...each, labels: { codec: index === 5 ? 'xz' : 'lz4' } }));
    for (const execution of 'abcdef')
      for (const { labels } of steps)
        await forerun.record('map', { seconds: labels.codec === 'xz' ? 50 : 2, labels, execution });
    const forecast = (await forerun.predictPipeline(steps, { workers: 2 }))!;
    expect(forecast.order[0]).toBe('5');
    expectNear(forecast.seconds, 50, 0.25);
  });

  it('counts steps without history and widens the range', async () => {
    expect(await forerun.predictPipeline([step('a')])).toBeUndefined();
    await teach({ a: 100 });
    const forecast = (await forerun.predictPipeline([step('a'), step('new', 'a')]))!;
    expect(forecast.unknownSteps).toBe(1);
    expect(forecast.low).toBeGreaterThan(90);
    expect(forecast.high).toBeGreaterThan(500);
  });

  it("ends no step later than the step's limit", async () => {
    await teach({ a: 100 });
    expect((await forerun.predictPipeline([{ ...step('a'), limitSeconds: 60 }]))!.high).toBeLessThanOrEqual(
      60.001,
    );
  });

  it.each([
    [[step('x', 'b'), step('a', 'b'), step('b', 'a')], 'cycle: "b" after "a" after "b"'],
    [[step('a', 'a')], 'cycle: "a" after "a"'],
    [[step('a'), step('a')], 'two steps with the id "a"'],
    [[step('a', 'b')], '"a" comes after "b", which is an unknown id'],
    [[{ id: 'a' }], 'steps[0].job'],
    [Array(100_001), 'at most 100000 steps'],
  ])('refuses a bad pipeline (%#)', async (steps, message) => {
    await expect(forerun.predictPipeline(steps)).rejects.toThrow(message);
  });
});
