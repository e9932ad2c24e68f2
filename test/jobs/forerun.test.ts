import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { Forerun } from '../../src/jobs/index.js';
import { fakeProbe } from '../support/probes.js';
import { open, pretend } from './support.js';

const outcomes = async (store) => (await store.read('etl', { all: true })).map(({ outcome }) => outcome);

describe('run', () => {
  test('gives the value, and predicts from the second run on', async () => {
    const { forerun, store } = await open({ probe: fakeProbe(), probing: 'always' });
    const first = await forerun.run('etl', () => delay(20, 'done'), { size: 5, signals: { rows: 1 } });
    expect(first).toEqual({ value: 'done', seconds: expect.any(Number), predicted: undefined, stored: true });
    expect(first.seconds).toBeGreaterThan(0.015);

    const second = await forerun.run('etl', ({ predicted, timeLeft }) => ({ predicted, left: timeLeft() }), {
      size: 5,
    });
    expect(second.predicted.runs).toBe(1);
    expect(second.predicted.low).toBeLessThan(first.seconds);
    expect(second.predicted.high).toBeGreaterThan(first.seconds);
    expect(second.value.predicted).toEqual(second.predicted);
    expect(second.value.left.seconds).toBeGreaterThan(0);
    expect(await store.read('etl')).toMatchObject([
      { host: 'here', size: 5, probe: { cpu: 0.1, method: 'fake' }, signals: { rows: 1, steal: 0 } },
      { predicted: second.predicted.toJSON() },
    ]);
  });

  test.each([[new RangeError('mine')], ['text'], [undefined]])(
    'rethrows %s, and stores but does not learn the run',
    async (error) => {
      const { forerun, store } = await open();
      const thrown = await forerun
        .run('etl', () => Promise.reject(error))
        .then(
          () => 'resolved',
          (each) => each,
        );
      expect(thrown).toBe(error);
      expect(await outcomes(store)).toEqual(['failed']);
      expect(await forerun.predict('etl')).toBeUndefined();
    },
  );

  test('ends on a timeout even if the job ignores its signal', async () => {
    const { forerun, store } = await open();
    let seen;
    const stuck = ({ signal }) => new Promise(() => (seen = signal));
    await expect(forerun.run('etl', stuck, { timeoutSeconds: 0.01 })).rejects.toMatchObject({
      code: 'TIMEOUT',
    });
    expect(seen.aborted).toBe(true);
    expect(await outcomes(store)).toEqual(['timeout']);
  });

  test('does not take a timeout of a year for none at all', async () => {
    const { forerun } = await open();
    expect((await forerun.run('etl', () => delay(20, 'done'), { timeoutSeconds: 3e7 })).value).toBe('done');
  });

  test("stores an aborted job as killed, with the job's own error", async () => {
    const { forerun, store } = await open();
    const controller = new AbortController();
    const own = new Error('tidied up');
    const job = ({ signal }) =>
      new Promise((_, reject) => {
        signal.addEventListener('abort', () => reject(own));
        controller.abort();
      });
    await expect(forerun.run('etl', job, { signal: controller.signal })).rejects.toBe(own);
    expect(await outcomes(store)).toEqual(['killed']);
  });

  test.each([
    [{ size: NaN }, /size/],
    [{ timeoutSeconds: 0 }, /timeoutSeconds/],
    [{ probe: { cpu: -1 } }, /probe\.cpu/],
    [{ signal: AbortSignal.abort(new Error('too late')) }, /too late/],
  ])('refuses %o before the job starts', async (options, message) => {
    const { forerun, store } = await open();
    const job = vi.fn();
    await expect(forerun.run('etl', job, options)).rejects.toThrow(message);
    expect(job).not.toHaveBeenCalled();
    expect(await store.jobs()).toEqual([]);
  });
});

describe('tickets', () => {
  test('survive JSON, are finished elsewhere, and count once', async () => {
    const { forerun, store } = await open({ probe: fakeProbe() });
    const other = (await open({ store, host: 'elsewhere' })).forerun;
    await forerun.record('etl', { seconds: 100 });
    const ticket = JSON.parse(JSON.stringify(await forerun.start('etl')));
    const finished = await other.finish(ticket, { seconds: 90 });
    await other.finish(ticket, { seconds: 5 });
    expect(finished.predicted.toJSON()).toEqual(ticket.predicted);
    expect(await store.read('etl')).toMatchObject([
      { seconds: 100 },
      { seconds: 90, host: 'here', probe: { cpu: 0.1 } },
    ]);
  });

  test('take their time from the clock, even one that is set back', async () => {
    const { forerun } = await open();
    const ticket = await forerun.start('etl');
    await delay(30);
    const setBack = vi.spyOn(Date, 'now').mockReturnValue(ticket.time - 2000);
    const elsewhere = { ...ticket, clock: { id: 'another machine', ms: 0 } };
    await expect(forerun.finish(elsewhere)).rejects.toThrow(/clock is behind/);
    expect((await forerun.finish({ ...ticket, id: 'set back' })).seconds).toBeGreaterThan(0.025);
    setBack.mockRestore();
    await expect(forerun.finish({ job: 'etl' })).rejects.toThrow(/ticket must be/);
    const { seconds } = await forerun.finish({ ...ticket, time: ticket.time - 1e6 });
    expect(seconds / 1000).toBeCloseTo(1, 1);
  });

  test('tell the time left, slower under a busier reading', async () => {
    const probe = fakeProbe();
    const { forerun } = await open({ probe, probing: 'always' });
    for (let run = 0; run < 40; run++)
      await pretend(forerun, 'etl', 1000 * (probe.cpu = [0.1, 0.3, 0.3, 0.1, 0.1][run % 5]));
    const ticket = await forerun.start('etl');
    const at = (seconds) => ({ ...ticket, time: ticket.time - 1000 * seconds });
    const halfway = await forerun.timeLeft(at(50));
    expect(halfway.seconds).toBeGreaterThan(30);
    expect(halfway.seconds).toBeLessThan(80);
    probe.cpu = 0.3;
    expect((await forerun.timeLeft(at(50), { probe: true })).seconds).toBeGreaterThan(2 * halfway.seconds);
    expect(await forerun.timeLeft(at(5000))).toMatchObject({ overdue: true });
  });
});

describe('predict', () => {
  async function trained() {
    const probe = fakeProbe();
    const opened = await open({ probe, probing: 'always', host: 'a' });
    for (let run = 0; run < 40; run++) {
      const cpu = [0.1, 0.3, 0.3, 0.1, 0.1][run % 5];
      await opened.forerun.record('etl', {
        seconds: 100 * cpu,
        probe: await fakeProbe(cpu).measure(),
        signals: { steal: 0 },
      });
    }
    return { ...opened, probe };
  }

  test('probes only when asked, and writes nothing', async () => {
    const { store, probe } = await trained();
    const reader = await Forerun.open({ store, probe });
    const write = vi.spyOn(store.session, 'checkWritable');
    probe.cpu = 0.3;
    await reader.predict('etl');
    expect(probe.calls).toBe(0);
    expect((await reader.predict('etl', { probe: true })).seconds).toBeGreaterThan(22);
    expect((await reader.explain('etl', { probe: true })).cpu).toBeGreaterThan(10);
    await reader.close();
    expect(write).not.toHaveBeenCalled();
    await expect(store.jobs()).resolves.toHaveLength(1);
  });

  test("uses each host's published reading while it is fresh", async () => {
    const { forerun, store, probe } = await trained();
    probe.cpu = 0.3;
    await forerun.publishReading();
    await (await open({ store, host: 'b', probe: fakeProbe(0.1) })).forerun.publishReading();
    const [first, second] = await forerun.predictByHost('etl');
    expect([first.host, second.host]).toEqual(['b', 'a']);
    expect(second.prediction.seconds).toBeGreaterThan(2 * first.prediction.seconds);
    expect(await forerun.predict('etl', { host: 'b' })).toEqual(first.prediction);
    expect(await forerun.predictByHost('etl', { hosts: ['c'] })).toEqual([
      { host: 'c', prediction: expect.anything() },
    ]);

    await delay(5);
    const strict = (await open({ store, host: 'a', freshSeconds: 0.001 })).forerun;
    expect(await strict.predictByHost('etl')).toEqual([]);
    expect(await strict.predict('etl')).toEqual(await strict.predict('etl', { probe: false }));
    await expect(forerun.predict('etl', { host: 'b', probe: true })).rejects.toThrow(/this machine/);
  });
});

test('reports accuracy, and a shift once, where the run was made', async () => {
  const { forerun, store } = await open();
  const onlooker = (await open({ store })).forerun;
  const shifts = [];
  for (const each of [forerun, onlooker])
    each.subscribe((event) => event.type === 'shift' && shifts.push(event));
  for (let run = 0; run < 60; run++)
    await pretend(forerun, 'etl', (run < 40 ? 10 : 30) * (1 + (run % 3) / 50));
  expect(await onlooker.accuracy('etl')).toEqual(await forerun.accuracy('etl'));
  expect(await onlooker.accuracy('etl')).toMatchObject({ runs: 59 });
  expect(shifts).toMatchObject([{ job: 'etl', shift: { ratio: expect.closeTo(3, 0) } }]);
});

test.each([
  { model: 'oracle' },
  { store: 5 },
  { probing: 'often' },
  { waitSeconds: 0 },
  { probe: {} },
  { host: '' },
])('open refuses %o', async (options) => {
  const message = expect.stringContaining(Object.keys(options)[0]);
  await expect(Forerun.open({ store: ':memory:', ...options })).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
    message,
  });
});
