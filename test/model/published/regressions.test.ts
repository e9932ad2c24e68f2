import { describe, expect, it } from 'vitest';
import { OnlineRegressor, SlidingWindowTrainer } from '../../../src/model/index.js';
import { contended, scored, taught, trace } from '../traces.js';
import fixture from './fixtures/scikit-learn.json';

describe('SlidingWindowTrainer', () => {
  const runs = fixture.runs.map(([cpu, memory, disk, seconds]) => ({
    probe: { cpu, memory, disk },
    seconds,
  }));

  it.each(fixture.cases)(
    'agrees with scikit-learn: $penalty, degree $degree, window $windowSize',
    async ({ coefficients, ...options }) => {
      const settings = {
        ...options,
        batchSize: fixture.batchSize,
        windowSize: options.windowSize ?? Infinity,
        tolerance: 1e-13,
      };
      const found = (await taught(new SlidingWindowTrainer(settings), runs)).coefficients;
      expect(Object.keys(found)).toEqual(Object.keys(coefficients));
      for (const [term, expected] of Object.entries(coefficients))
        expect(Math.abs(found[term] - expected), term).toBeLessThanOrEqual(1e-6 * Math.abs(expected));
    },
  );

  it('refits at the end of each batch, on the last batches only', async () => {
    const trainer = new SlidingWindowTrainer({ batchSize: 2, windowSize: 2 });
    const estimates = [];
    for (const seconds of [10, 20, 30, 40, 50, 60, 70]) {
      await trainer.learn({ seconds });
      estimates.push(trainer.predict()?.seconds.toFixed(6));
    }
    expect(estimates).toEqual([undefined, 15, 15, 25, 25, 45, 45].map((mean) => mean?.toFixed(6)));
  });

  it('keeps no more for an infinite window as the runs go on', async () => {
    const trainer = await taught(
      new SlidingWindowTrainer({ batchSize: 1, windowSize: Infinity }),
      contended(300),
    );
    const early = JSON.stringify(trainer).length;
    expect(JSON.stringify(await taught(trainer, contended(2000))).length).toBeLessThan(1.05 * early);
  });

  it('starts over once the probe method has changed for good', async () => {
    const trainer = await taught(new SlidingWindowTrainer({ batchSize: 20 }), contended(40));
    const later = contended(80, 2).map((run) => ({
      ...run,
      probe: { cpu: 50 * run.probe.cpu, disk: run.probe.disk, method: 'js' },
    }));
    expect((await taught(trainer, later.slice(0, 10))).predict()).toBeUndefined();
    expect((await scored(trainer, later.slice(10), 20)).error).toBeLessThan(0.05);
  });
});

describe.each([SlidingWindowTrainer, OnlineRegressor])('%o', (Class) => {
  it('behaves the same for jobs of 0.1 s and of 10 h', async () => {
    const errors = [];
    for (const factor of [0.005, 1800]) {
      const runs = contended(200).map((run) => ({ ...run, seconds: factor * run.seconds }));
      errors.push((await scored(new Class(), runs, 50)).error);
    }
    expect(errors[0]).toBeLessThan(0.05);
    expect(errors[0]).toBeCloseTo(errors[1], 6);
  });

  it('learns from a size in bytes', async () => {
    const runs = trace(200, (_, noise, random) => ({
      size: 1e11 * (1 + random.next()),
      seconds: noise(0.02),
    }));
    const sized = runs.map(({ size, seconds }) => ({ size, seconds: (seconds * size) / 1e9 }));
    expect((await scored(new Class(), sized, 100)).error).toBeLessThan(0.03);
  });

  it.each([{ batchSize: 0 }, { batchSize: 1.5 }, { degree: 4 }, { penalty: 'l3' }, { alpha: NaN }])(
    'refuses %o',
    (options) => {
      expect(() => new Class(options)).toThrow(`${Object.keys(options)[0]} must be`);
    },
  );
});

describe('OnlineRegressor', () => {
  it('does not diverge at any learning rate', async () => {
    const regressor = new OnlineRegressor({ learningRate: 1e6, alpha: 0, degree: 3, batchSize: 1 });
    expect((await scored(regressor, contended(300), 100)).error).toBeLessThan(0.12);
  });

  it('ignores a useless probe altogether with L1, but not with L2', async () => {
    const moved = async (penalty) => {
      const runs = contended(500).map((run) => ({
        probe: { memory: run.probe.memory },
        seconds: run.seconds,
      }));
      const regressor = await taught(new OnlineRegressor({ penalty, alpha: 2 }), runs);
      return (
        regressor.predict({ probe: { memory: 0.05 } }).seconds !==
        regressor.predict({ probe: { memory: 0.03 } }).seconds
      );
    };
    expect([await moved('l1'), await moved('l2')]).toEqual([false, true]);
  });
});
