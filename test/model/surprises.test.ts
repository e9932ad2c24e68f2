import { describe, expect, it } from 'vitest';
import { mean } from '../../src/core/statistics.js';
import { RuntimeModel } from '../../src/model/index.js';
import { steady, taught, trace, widthOf } from './traces.js';

const modelOf = (runs) => taught(new RuntimeModel(), runs);
const off = (value, expected) => Math.abs(value / expected - 1);

describe('a new host', () => {
  it('does not believe one absurd run, and believes four', async () => {
    const model = await modelOf(
      trace(200, (index, noise) => ({ host: `h${index % 3}`, seconds: 1000 * noise(0.03) })),
    );
    const absurd = { host: 'new', seconds: 2 };
    await model.learn(absurd);
    expect(model.predict(absurd)).toSatisfy(({ seconds, low }) => off(seconds, 1000) < 0.05 && low < 2.5);
    await model.learn(absurd);
    expect(model.predict(absurd)).toSatisfy(({ seconds, high }) => seconds < 3 && high > 4);
    await taught(model, [absurd, absurd]);
    expect(model.predict(absurd).high).toBeLessThan(3);
    expect(model.predict({ host: 'another' }).high).toBeGreaterThan(900);
  });

  it('follows a step on ten hosts, and its rollback, before each host has shown it', async () => {
    const level = (index) => (index >= 200 && index < 240 ? 50 : 10);
    const runs = trace(244, (index, noise) => ({
      host: `h${index % 10}`,
      seconds: level(index) * noise(0.05),
    }));
    const model = await modelOf(runs.slice(0, 204));
    expect(off(model.predict({ host: 'h7' }).seconds, 50)).toBeLessThan(0.15);
    await taught(model, runs.slice(204));
    expect(off(model.predict({ host: 'h7' }).seconds, 10)).toBeLessThan(0.15);
  });

  it('is no stranger to a history that names no host', async () => {
    const model = await modelOf(steady(40, 0.03));
    expect(model.predict({ host: 'here' }).toJSON()).toEqual(model.predict().toJSON());
    await model.learn({ host: 'here', seconds: 10 });
    expect(widthOf(model.predict({ host: 'here' }))).toBeLessThan(0.15);
  });

  it('is placed by its probes, like a known host or beyond them all', async () => {
    const on = (speed, noise) => ({
      host: `h${speed}`,
      probe: { cpu: speed * noise(0.03), memory: speed * noise(0.05) },
    });
    const model = await modelOf(
      trace(100, (index, noise) => ({
        ...on(1 + (index % 2), noise),
        seconds: 100 * (1 + (index % 2)) * noise(0.03),
      })),
    );
    for (const speed of [0.5, 1, 2, 4]) {
      const { seconds, low, high } = model.predict({ ...on(speed, () => 1), host: 'new' });
      expect([off(seconds, 100 * speed) < 0.2, low < 100 * speed, 100 * speed < high]).toEqual([
        true,
        true,
        true,
      ]);
    }
  });
});

it.each([12, 30, 200])('keeps its range near a step from 10 to 30 s after %i runs', async (count) => {
  const runs = steady(count + 30).map(({ seconds }, index) => ({
    seconds: seconds * (index < count ? 1 : 3),
  }));
  const model = await modelOf(runs.slice(0, count + 1));
  for (const run of runs.slice(count + 1)) {
    await model.learn(run);
    expect(model.predict().high).toSatisfy((high) => high > 29 && high < (count < 30 ? 70 : 45));
  }
});

describe('a job that hits or misses a cache', () => {
  it.each([0.1, 0.5, 0.8])(
    'gets a true mean and a range that ends near the misses (%f miss)',
    async (share) => {
      const runs = trace(300, (_, noise, random) => ({
        seconds: (random.next() < share ? 120 : 2) * noise(0.08),
      }));
      const model = new RuntimeModel();
      const predicted = [];
      for (const run of runs) {
        predicted.push(model.predict());
        await model.learn(run);
      }
      const later = predicted.slice(80);
      expect(
        off(mean(later.map((each) => each.mean)), mean(runs.map(({ seconds }) => seconds))),
      ).toBeLessThan(0.2);
      expect(Math.max(...later.map(({ high }) => high))).toBeLessThan(2 * 120);
    },
  );

  it('has its median at the misses and its typical time at the hits, if most miss', async () => {
    const model = await modelOf(
      trace(300, (_, noise, random) => ({ seconds: (random.next() < 0.7 ? 120 : 20) * noise(0.05) })),
    );
    expect(model.predict()).toSatisfy(
      (prediction) => prediction.quantile(0.5) > 100 && prediction.seconds < 30,
    );
  });
});

it('widens its range for a signal or a size far outside those seen', async () => {
  const model = await modelOf(
    trace(60, (index, noise) => ({
      signals: { level: 3 },
      size: 1 + (index % 4),
      seconds: (1 + (index % 4)) * noise(0.03),
    })),
  );
  const width = (level, size) => widthOf(model.predict({ signals: { level }, size }));
  expect(width(19, 2)).toBeGreaterThan(10 * width(3, 2));
  expect(width(3, 400)).toBeGreaterThan(5 * width(3, 2));
  expect(width(3.1, 4.2)).toBeLessThan(1.5 * width(3, 2));
});

it('widens its range for a far larger size, even if size has not mattered so far', async () => {
  const model = await modelOf(steady(60, 0.03).map((run, index) => ({ ...run, size: 1 + (index % 5) })));
  expect(widthOf(model.predict({ size: 100 }))).toBeGreaterThan(5 * widthOf(model.predict({ size: 3 })));
});

it.each([false, true])(
  'puts down to a codec what the codec does (contention matters: %s)',
  async (matters) => {
    const runs = trace(200, (_, noise, random) => {
      const [codec, load] = [random.below(3), 1 + random.next()];
      // The slowest codec's own threads show in the next probe.
      const probe = { cpu: load * (codec === 1 && !matters ? 1.5 : 1) * noise(0.03) };
      return { signals: { codec }, probe, seconds: [1, 40, 3][codec] * (matters ? load : 1) * noise(0.05) };
    });
    const { seconds, cpu, signals } = (await modelOf(runs)).explain({
      signals: { codec: 1 },
      probe: { cpu: 2 },
    });
    expect(cpu / seconds).toBeCloseTo(matters ? 0.4 : 0, 0.7);
    expect(signals / seconds).toBeGreaterThan(matters ? 0.4 : 0.8);
  },
);

describe('batches with a loose limit', () => {
  const DAY = 86_400_000;
  /** The range for a batch on the day after one batch a day, of 20 runs each that take about `times`. */
  async function rangeAfter(times) {
    const limitSeconds = 36_000;
    const runs = trace(20 * times.length, (index, noise) => ({
      time: Math.floor(index / 20) * DAY + (index % 20) * 1000,
      seconds: times[Math.floor(index / 20)] * noise(0.03),
      limitSeconds,
    }));
    return (await modelOf(runs)).predict({ time: times.length * DAY, limitSeconds });
  }

  it('expects that the next may be other work again, however alike the runs of the last were', async () => {
    const { low, seconds, high } = await rangeAfter([20, 600]);
    expect(off(seconds, 600)).toBeLessThan(0.05);
    expect([low < 60, high > 6000]).toEqual([true, true]);
  });

  it('narrows the range once batch after batch has been alike', async () => {
    const { low, high } = await rangeAfter([20, ...Array(19).fill(600)]);
    expect(high / low).toBeLessThan(1.3);
  });
});

it('keeps the range of batches without a limit near to how they have differed', async () => {
  const levels = trace(20, (_, noise) => 100 * noise(1));
  const runs = trace(160, (index, noise) => ({
    time: (index >> 3) * 86_400_000,
    seconds: levels[index >> 3] * noise(0.2),
  }));
  const model = await modelOf(runs.slice(0, 8));
  for (const run of runs.slice(8)) {
    // The true range spans a factor of about 30.
    expect(widthOf(model.predict(run))).toBeLessThan(Math.log(10_000));
    await model.learn(run);
  }
});

it.each(['host', 'labels'])('tells size from %s where large inputs go to the quicker one', async (field) => {
  const on = (kind) => (field === 'host' ? { host: `${kind}` } : { labels: { kind: `${kind}` } });
  const runs = trace(60, (_, noise, random) => {
    const kind = random.below(2);
    const size = 100 ** kind * 3 ** random.next();
    return { ...on(kind), size, seconds: size * 0.2 ** kind * noise(0.05) };
  });
  const model = await modelOf(runs);
  const secondsAt = (size) => model.predict({ ...on(0), size }).seconds;
  expect(off(secondsAt(30) / secondsAt(3), 10)).toBeLessThan(0.2);
});
