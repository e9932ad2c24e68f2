import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../../../src/index.js';
import { contended, scored, steady, taught, throughJson, trace, widthOf } from '../../traces.js';

const CODECS = { lz4: 1, gzip: 4, xz: 12 };
const pick = (random, names) => names[random.below(names.length)];
const learnt = (runs) => taught(new RuntimeModel(), runs);
const withLabels = (runs, labels) => runs.map((run, index) => ({ ...run, labels: labels(index) }));
const expectNear = (value, truth, share) => expect(Math.abs(Math.log(value / truth))).toBeLessThan(share);

function compressions(count, seed) {
  return trace(
    count,
    (index, noise, random) => {
      const codec = pick(random, Object.keys(CODECS));
      return { labels: { codec, commit: `${index}` }, seconds: 10 * CODECS[codec] * noise(0.05) };
    },
    seed,
  );
}

describe('labels that matter', () => {
  it.each([2, 10, 60, 500])('a value seen twice helps, after %i runs with another', async (count) => {
    const model = await learnt(withLabels(steady(count), () => ({ codec: 'lz4' })));
    for (const seconds of [98, 103]) await model.learn({ labels: { codec: 'xz' }, seconds });
    expectNear(model.predict({ labels: { codec: 'xz' } }).seconds, 100, 0.3);
    expectNear(model.predict({ labels: { codec: 'lz4' } }).seconds, 10, 0.3);
  });

  it('follows a change in the runs of one value, among values that took alike', async () => {
    const runs = trace(200, (index, noise, random) => {
      const codec = pick(random, ['a', 'b', 'c', 'd']);
      return { labels: { codec }, seconds: (index >= 150 && codec === 'b' ? 14 : 10) * noise(0.05) };
    });
    const model = await learnt(runs);
    expectNear(model.predict({ labels: { codec: 'b' } }).seconds, 14, 0.1);
    expectNear(model.predict({ labels: { codec: 'a' } }).seconds, 10, 0.1);
  });

  it('soon fits a label that an old job has only lately been given', async () => {
    const runs = trace(190, (index, noise) => ({
      labels: index < 150 ? undefined : { codec: index % 2 ? 'xz' : 'lz4' },
      seconds: (index % 2 ? 20 : 10) * noise(0.03),
    }));
    expectNear((await learnt(runs)).predict({ labels: { codec: 'xz' } }).seconds, 20, 0.1);
  });

  it('predicts four kinds of run well from their fourth round on', async () => {
    const runs = trace(24, (index, noise) => ({
      labels: { codec: `${index & 1}`, level: `${index & 2}`, commit: `${index}` },
      seconds: [10, 50, 30, 270][index % 4] * noise(0.05),
    }));
    expect((await scored(new RuntimeModel(), runs, 12)).error).toBeLessThan(0.08);
  });

  it('tells the first labelled runs from the earlier ones without labels', async () => {
    const model = await learnt(steady(50));
    for (const seconds of [98, 103]) await model.learn({ labels: { codec: 'xz' }, seconds });
    expectNear(model.predict({ labels: { codec: 'xz' } }).seconds, 100, 0.3);
    expectNear(model.predict().seconds, 10, 0.3);
  });

  it('leans on the other runs for a value seen once', async () => {
    const model = await learnt(withLabels(steady(100, 0.2), (index) => ({ branch: `${index % 4}` })));
    await model.learn({ labels: { branch: 'rare' }, seconds: 30 });
    const rare = model.predict({ labels: { branch: 'rare' } });
    expect(rare.seconds).toBeLessThan(25);
    expect(rare.high).toBeGreaterThan(27);
  });

  it('gives a rare value the dependence on size that the others have', async () => {
    const runs = trace(80, (_, noise) => {
      const size = noise(1);
      return { labels: { codec: 'lz4' }, size, seconds: 10 * size * noise(0.05) };
    });
    const model = await learnt(runs);
    for (const seconds of [49, 51]) await model.learn({ labels: { codec: 'xz' }, size: 1, seconds });
    expectNear(model.predict({ labels: { codec: 'xz' }, size: 4 }).seconds, 200, 0.25);
  });

  it('remembers a rare value through 600 other runs', async () => {
    const rare = [98, 103].map((seconds) => ({ labels: { kind: 'full' }, seconds }));
    const usual = withLabels(steady(620), () => ({ kind: 'daily' }));
    const model = await learnt(usual.toSpliced(20, 0, ...rare));
    expectNear(model.predict({ labels: { kind: 'full' } }).seconds, 100, 0.2);
  });

  it('learns a combination of labels that say nothing singly', async () => {
    const runs = trace(200, (_, noise, random) => {
      const [os, compiler] = [random.below(2), random.below(2)];
      const labels = { os: `${os}`, compiler: `${compiler}` };
      return { labels, seconds: (os === compiler ? 10 : 50) * noise(0.05) };
    });
    const { error, coverage } = await scored(new RuntimeModel(), runs, 40);
    expect(error).toBeLessThan(0.06);
    expect(coverage).toBeGreaterThan(0.84);
  });

  it('predicts a combination that never ran from its parts', async () => {
    const runs = compressions(150).flatMap(({ labels: { codec }, seconds }, index) => {
      if (index % 2 === 0) return { labels: { codec, disk: 'ssd' }, seconds };
      return codec === 'xz' ? [] : { labels: { codec, disk: 'hdd' }, seconds: 2 * seconds };
    });
    expectNear((await learnt(runs)).predict({ labels: { codec: 'xz', disk: 'hdd' } }).seconds, 240, 0.15);
  });

  it('follows a change of the whole job in the kinds that have not run since', async () => {
    const slower = withLabels(steady(15), () => ({ codec: 'lz4' })).map((run) => ({
      ...run,
      seconds: 2 * run.seconds,
    }));
    const model = await learnt([...compressions(150), ...slower]);
    expect(model.predict({ labels: { codec: 'xz' } }).high).toBeGreaterThan(200);
  });
});

describe('labels that say nothing', () => {
  const wandering = (seed) => {
    let level = 10;
    return trace(
      300,
      (_, noise, random) => ({ seconds: (level *= noise(random.next() < 0.05 ? 0.8 : 0.03)) * noise(0.3) }),
      seed,
    );
  };
  const USELESS = {
    'a hash for each run': (index) => ({ commit: `${index}` }),
    'a hash for every four runs': (index) => ({ commit: `${index >> 2}` }),
    'a weekday and a shard': (index) => ({ day: `${index % 7}`, shard: `${(index * index) % 11}` }),
  };

  it.each(Object.keys(USELESS))('%s costs under four parts in a hundred of accuracy', async (name) => {
    for (const runs of [steady(300), contended(300), ...[1, 2, 3, 4].map(wandering)]) {
      const plain = await scored(new RuntimeModel(), runs, 20);
      const labelled = await scored(new RuntimeModel(), withLabels(runs, USELESS[name]), 20);
      expect(labelled.error).toBeLessThan(1.04 * plain.error);
      expect(labelled.coverage).toBeLessThan(plain.coverage + 0.04);
    }
  });

  it('expects a new commit to be like the latest, beside a label that matters', async () => {
    const runs = compressions(160).map(({ labels: { codec }, seconds }, index) => ({
      labels: { codec, commit: `${index >> 3}` },
      seconds: index < 136 ? seconds : seconds / 8,
    }));
    expectNear((await learnt(runs)).predict({ labels: { codec: 'xz', commit: 'next' } }).seconds, 15, 0.3);
  });

  it('finds no effect of random labels on a job that either hits or misses a cache', async () => {
    const runs = trace(400, (_, noise, random) => ({
      labels: { a: `${random.below(2)}`, b: `${random.below(5)}` },
      seconds: (random.next() < 0.3 ? 25 : 105) * noise(0.05),
    }));
    expect((await learnt(runs)).explain({ labels: { a: '0', b: '1' } }).labels).toEqual({ a: 0, b: 0 });
  });

  it('keeps its state bounded through ever new values and names', async () => {
    const model = new RuntimeModel();
    for (const [index, run] of compressions(2000).entries()) {
      if (index % 20 === 0) run.labels[`name-${index}`] = 'value';
      await model.learn(run);
    }
    expect(JSON.stringify(model).length).toBeLessThan(450_000);
    expectNear(model.predict({ labels: { codec: 'xz' } }).seconds, 120, 0.1);
  });
});

describe('what was never seen', () => {
  it('widens the range for a new value of a label that had only one', async () => {
    const model = await learnt(withLabels(steady(60), () => ({ level: '3' })));
    const [known, unseen] = ['3', '19'].map((level) => model.predict({ labels: { level } }));
    expect(widthOf(unseen)).toBeGreaterThan(5 * widthOf(known));
  });

  it('widens it to the spread of the known values', async () => {
    const { low, high } = (await learnt(compressions(100))).predict({ labels: { codec: 'zstd' } });
    expect(low).toBeLessThan(10);
    expect(high).toBeGreaterThan(120);
  });

  it('widens it for a new label, but not for one more commit', async () => {
    const model = await learnt(compressions(100));
    const width = (labels) => widthOf(model.predict({ labels: { codec: 'xz', ...labels } }));
    expect(width({ gpu: 'yes' })).toBeGreaterThan(2 * width({}));
    expect(width({ commit: 'new' })).toBeCloseTo(width({}));
  });

  it('widens it for a number far outside those seen', async () => {
    const runs = steady(60).map((run) => ({ ...run, labels: { codec: 'zstd' }, signals: { level: 3 } }));
    const model = await learnt(runs);
    const width = (level) => widthOf(model.predict({ labels: { codec: 'zstd' }, signals: { level } }));
    expect(width(19)).toBeGreaterThan(2 * width(3));
  });
});

describe('explain', () => {
  it('gives the time to the label, though a probe is often slow beside the slow codec', async () => {
    const runs = trace(200, (index, noise, random) => {
      const codec = pick(random, Object.keys(CODECS));
      const probe = { cpu: 0.03 * (codec === 'xz' && index % 4 > 0 ? 1.5 : 1) * noise(0.05) };
      return { labels: { codec, commit: `${index}` }, probe, seconds: 10 * CODECS[codec] * noise(0.05) };
    });
    const model = await learnt(runs);
    const conditions = { labels: { codec: 'xz', commit: 'new' }, probe: { cpu: 0.045 } };
    const { seconds, labels, ...others } = model.explain(conditions);
    expect(seconds).toBe(model.predict(conditions).seconds);
    expect(labels.codec).toBeGreaterThan(60);
    expect(labels.commit).toBe(0);
    expect(Math.abs(others.cpu)).toBeLessThan(0.05 * seconds);
    expect(Object.values(others).reduce((total, part) => total + part, labels.codec)).toBeCloseTo(seconds);
  });

  it('still blames contention that is real', async () => {
    const runs = contended(200).map((run, index) => ({
      ...run,
      labels: { codec: index % 3 ? 'lz4' : 'xz' },
      seconds: run.seconds * (index % 3 ? 1 : 5),
    }));
    const probe = { cpu: 0.09, memory: 0.04, disk: 0.01 };
    const why = (await learnt(runs)).explain({ labels: { codec: 'xz' }, probe });
    expect(why.cpu).toBeGreaterThan(0.2 * why.seconds);
    expect(why.labels.codec).toBeGreaterThan(0.3 * why.seconds);
  });
});

it('goes on from a snapshot exactly as it would have', async () => {
  const runs = compressions(200).map((run, index) => ({
    ...run,
    time: 1e6 * index,
    limitSeconds: 100 + (index % 3) * 50,
  }));
  const model = await learnt(runs.slice(0, 120));
  const restored = RuntimeModel.fromJSON(throughJson(model));
  for (const run of runs.slice(120)) {
    expect(restored.predict(run).toJSON()).toEqual(model.predict(run).toJSON());
    await Promise.all([model.learn(run), restored.learn(run)]);
  }
});
