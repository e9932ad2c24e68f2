import { describe, expect, it } from 'vitest';
import { replay, sweep } from '../../../src/evaluate/index.js';
import { Prediction, RuntimeModel, SlidingWindowTrainer } from '../../../src/model/index.js';
import { contended, scored } from '../../model/traces.js';

describe('replay', () => {
  it('predicts before it learns, shows no answers, and scores as worked by hand', async () => {
    const calls = [];
    const learner = {
      predict: (conditions) => (
        calls.push(`predict ${conditions.seconds}`),
        { seconds: 20, low: 15, high: 30 }
      ),
      learn: async ({ seconds }) => void calls.push(`learn ${seconds}`),
    };
    const runs = [{ seconds: 10 }, { seconds: 20 }, { seconds: 1, outcome: 'failed' }, { seconds: 40 }];
    const result = await replay(runs, { learners: { mine: learner } });
    expect(calls).toEqual([10, 20, 40].flatMap((seconds) => ['predict undefined', `learn ${seconds}`]));
    expect(result).toMatchObject({
      runs: 3,
      warmup: 1,
      learners: [
        {
          name: 'mine',
          scored: 2,
          error: 0.25,
          logError: expect.closeTo(Math.LN2 / 2),
          coverage: 0.5,
          width: 0.75,
        },
      ],
    });
    expect(result.learners[0].secondsPerRun).toBeGreaterThan(0);
    expect(result.baselines).toEqual([
      { name: 'last run', scored: 2, error: 0.5, logError: expect.closeTo(Math.LN2) },
      {
        name: 'mean of last 2',
        scored: 2,
        error: 0.5625,
        logError: expect.closeTo(Math.log((2 * 8) / 3) / 2),
      },
      {
        name: 'median of last 9',
        scored: 2,
        error: 0.5625,
        logError: expect.closeTo(Math.log((2 * 8) / 3) / 2),
      },
    ]);
  });

  it('scores all on the runs for which the slowest starter has a prediction', async () => {
    const runs = contended(120);
    const { warmup, learners, baselines } = await replay(runs, { learners: ['default', 'lasso'] });
    expect(warmup).toBe(50);
    expect([...learners, ...baselines].map((score) => score.scored)).toEqual([70, 70, 70, 70, 70]);
    expect(learners[0].error).toBeCloseTo((await scored(new RuntimeModel(), runs, 50)).error, 12);
  });

  it('scores the median for the log error, and shows a learner the labels', async () => {
    const learner = {
      predict: ({ labels }) =>
        Prediction.fromQuantiles({ 0.05: 1, 0.5: Number(labels.seconds), 0.95: 99 }, { seconds: 5 }),
      learn: async () => {},
    };
    const runs = [10, 10, 20].map((seconds) => ({ seconds, labels: { seconds: String(seconds) } }));
    expect((await replay(runs, { learners: { learner } })).learners).toMatchObject([
      { error: 0.625, logError: 0 },
    ]);
  });

  it('gives no error for a learner that never predicted', async () => {
    async function* stream() {
      yield* contended(20);
    }
    const { warmup, learners } = await replay(stream(), { learners: ['sgd'] });
    expect([warmup, learners[0].scored, learners[0].error]).toEqual([4, 0, undefined]);
  });

  it('names a bad run, and teaches nothing', async () => {
    const model = new RuntimeModel();
    await expect(replay([{ seconds: 1 }, { seconds: NaN }], { learners: { model } })).rejects.toThrow(
      'runs[1]: seconds',
    );
    expect(model.predict()).toBeUndefined();
  });

  it.each([
    [[{ seconds: 1 }], {}, 'at least 2 successful runs'],
    [contended(5), { warmup: 5 }, 'at least 6'],
    ['runs.csv', {}, 'runs must be'],
    [contended(5), { learners: ['forest'] }, 'one of default'],
    [contended(5), { learners: [new RuntimeModel()] }, 'an object of learners'],
    [contended(5), { learners: { mine: {} } }, 'learners.mine'],
  ])('refuses bad input (%#)', async (runs, options, message) => {
    await expect(replay(runs, options)).rejects.toThrow(message);
  });

  it('reports progress, and stops when aborted', async () => {
    const controller = new AbortController();
    const shares = [];
    const onProgress = (done) => shares.push(done) && done >= 0.5 && controller.abort(new Error('enough'));
    await expect(
      replay(contended(60), { learners: ['default', 'sgd'], signal: controller.signal, onProgress }),
    ).rejects.toThrow('enough');
    expect(shares.at(-1)).toBe(0.5);
  });
});

describe('sweep', () => {
  it('covers the published grid, where more history gives less error', async () => {
    const runs = contended(150);
    const { cells, warmup } = await sweep(runs, { penalty: 'ridge' });
    const at = (batchSize, windowSize) =>
      cells.find((cell) => cell.batchSize === batchSize && cell.windowSize === windowSize);
    expect([cells.length, warmup]).toEqual([24, 50]);
    expect(at(1, Infinity).error).toBeLessThan(at(1, 5).error / 2);
    const alone = await scored(
      new SlidingWindowTrainer({ batchSize: 20, windowSize: 5, penalty: 'ridge' }),
      runs,
      50,
    );
    expect(at(20, 5).error).toBeCloseTo(alone.error, 12);
  });

  it('refuses an empty grid', async () => {
    await expect(sweep(contended(5), { batchSizes: [] })).rejects.toThrow('batchSizes');
  });
});
