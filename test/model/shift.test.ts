import { describe, expect, it } from 'vitest';
import { RuntimeModel } from '../../src/model/index.js';
import { steady, taught, throughJson, trace } from './traces.js';

/** The model passes through JSON now and then, as it does between processes. */
function shiftsIn(runs) {
  let model = new RuntimeModel();
  return runs.flatMap((run, index) => {
    if (index % 97 === 0) model = RuntimeModel.fromJSON(throughJson(model));
    const shift = model.add(run);
    return shift ? { index, ...shift } : [];
  });
}

const stepped = (runs, from, factor) =>
  runs.map((run, index) => ({ ...run, seconds: run.seconds * (index < from ? 1 : factor) }));
const sized = trace(150, (_, noise) => ({ size: noise(0.8), seconds: noise(0.05) })).map((run) => ({
  ...run,
  seconds: run.seconds * run.size,
}));

describe('shifts', () => {
  it.each([3, 1.5, 0.5])('reports a step of %f once, soon', (factor) => {
    for (const runs of [steady(150), sized]) {
      const shifts = shiftsIn(stepped(runs, 60, factor));
      expect(shifts).toHaveLength(1);
      expect(shifts[0].index).toBeLessThan(70);
      expect(shifts[0].ratio / factor).toBeCloseTo(1, 0.7);
    }
  });

  it.each([10, 0.1, 3])('needs three runs for a step of %f', (factor) => {
    for (const from of [6, 30, 140]) {
      const shifts = shiftsIn(stepped(steady(150, 0.1), from, factor));
      expect(shifts).toMatchObject([{ index: from + 2, runs: 3 }]);
    }
  });

  it('reports once a step whose first runs were slower still', () => {
    const runs = steady(130).map(({ seconds }, index) => ({
      seconds: seconds * (index < 60 ? 1 : 3 + 1.5 * Math.exp((60 - index) / 4)),
    }));
    expect(shiftsIn(runs)).toHaveLength(1);
  });

  it.each([60, 900])('catches a drift to four times over %i runs, before it has doubled', (length) => {
    const runs = trace(length, (index, noise) => ({ seconds: 4 ** (index / length) * noise(0.05) }));
    expect(shiftsIn(runs)[0]).toSatisfy(({ index, ratio }) => index < 0.55 * length && ratio > 1.2);
  });

  it('counts three timeouts in a row, but not the odd hang', () => {
    const timeout = { seconds: 11, outcome: 'timeout' };
    expect(shiftsIn([...steady(30, 0.03), ...Array(10).fill(timeout)])).toMatchObject([
      { index: 32, after: expect.closeTo(11), timeouts: 3 },
    ]);
    expect(shiftsIn(steady(400).map((run, index) => (index % 50 > 47 ? timeout : run)))).toEqual([]);
  });

  it('compares like with like, and sees through labels that only identify a run', () => {
    const kind = (index) => Math.floor(index / 25) % 3;
    for (const mark of [
      (value) => ({ labels: { codec: `c${value}` } }),
      (value) => ({ host: `h${value}` }),
      (level) => ({ signals: { level } }),
    ]) {
      const runs = trace(200, (index, noise) => ({
        ...mark(kind(index)),
        seconds: 4 ** kind(index) * noise(0.05),
      }));
      expect(shiftsIn(runs)).toEqual([]);
    }
    const commits = stepped(steady(80), 60, 3).map((run, index) => ({
      ...run,
      labels: { commit: `${index >> 2}` },
    }));
    expect(shiftsIn(commits)).toMatchObject([{ index: 62 }]);
  });

  it('stops reporting a level that comes and goes, but not a larger change', () => {
    const runs = steady(330).map(({ seconds }, index) => ({
      seconds: seconds * (index >= 320 ? 20 : index % 110 >= 100 ? 3 : 1),
    }));
    expect(shiftsIn(runs).map(({ index }) => index)).toEqual([102, 112, 322]);
  });

  it('is silent on noise and outliers', () => {
    const runs = steady(1000, 0.3).map(({ seconds }, index) => ({
      seconds: index % 97 < 2 ? 10 * seconds : seconds,
    }));
    expect(shiftsIn(runs)).toEqual([]);
  });

  it('is silent when the size accounts for the change, and waits long when the probes do', () => {
    const runs = stepped(steady(120), 60, 3);
    expect(shiftsIn(runs.map((run, index) => ({ ...run, size: index < 60 ? 1 : 3 })))).toEqual([]);
    expect(
      shiftsIn(runs.map((run, index) => ({ ...run, probe: { cpu: index < 60 ? 1 : 3 } }))),
    ).toMatchObject([{ index: 89, cause: 'machine' }]);
  });
});

describe('the cause of a shift', () => {
  const HOUR = 3_600_000;
  /** Sixty hourly runs of 10 s, and then `count` that `changed` alters. */
  const history = (changed, count = 12) =>
    trace(60 + count, (index, noise) => {
      const { slower = 1, work = 1, probe = 1 } = index >= 60 ? changed : {};
      const cpuSeconds = 10 * work * noise(0.03);
      return {
        time: index * HOUR,
        seconds: cpuSeconds * slower,
        usage: { cpuSeconds },
        probe: { cpu: probe * noise(0.03) },
      };
    });
  const unprobed = (runs) => runs.map((run) => ({ ...run, probe: undefined }));

  it.each([
    ['more CPU time', history({ work: 2 }), 'job'],
    ['more CPU time, without probes', unprobed(history({ work: 2 })), 'job'],
    ['slow probes', history({ slower: 2, probe: 2 }), 'machine'],
    ['a slower processor', history({ work: 2, probe: 2 }), 'machine'],
    ['the same CPU time, without probes', unprobed(history({ slower: 2 })), 'machine'],
    [
      'wall time alone',
      unprobed(history({ slower: 2 })).map((run) => ({ ...run, usage: undefined })),
      'unknown',
    ],
  ])('is told from %s', async (_, runs, cause) => {
    const model = await taught(new RuntimeModel(), runs);
    expect(model.shift).toMatchObject({ cause, ratio: expect.closeTo(2, 0.5), runs: 12, since: 60 * HOUR });
    expect(model.explain(runs.at(-1)).shift).toEqual(model.shift);
  });

  it('is the same for the end of a long spell as for its start', () => {
    for (const [changed, cause] of [
      [{ slower: 3 }, 'machine'],
      [{ work: 3 }, 'job'],
    ]) {
      const runs = [...history(changed, 50), ...history({}, 0)].map((run, index) => ({
        ...run,
        time: index * HOUR,
      }));
      expect(shiftsIn(unprobed(runs))).toMatchObject([{ cause }, { cause }]);
    }
  });

  it('names the one host of several that slowed', () => {
    const runs = trace(150, (index, noise) => ({
      host: `h${index % 3}`,
      time: index * HOUR,
      seconds: (index >= 90 && index % 3 === 0 ? 30 : 10) * noise(0.05),
    }));
    expect(shiftsIn(runs)).toMatchObject([{ cause: 'machine', host: 'h0' }]);
  });

  it('takes no passing neighbour for a change, whether the probes or the CPU time show it', () => {
    const spell = [...history({ slower: 3, probe: 3 }, 15), ...history({}, 0)].map((run, index) => ({
      ...run,
      time: index * 60_000,
    }));
    expect(shiftsIn(spell)).toEqual([]);
    expect(shiftsIn(unprobed(spell))).toEqual([]);
  });
});
