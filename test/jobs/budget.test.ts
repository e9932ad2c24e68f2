import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Random } from '../../src/core/random.js';
import { fakeProbe } from '../support/probes.js';
import { open } from './support.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

/** Probes taken in the first 30 runs and in the `runs` after them, of a job of about `seconds`. */
async function probesFor({ runs, seconds, helps = true, newProcessEachRun = false, ...options }) {
  const probe = fakeProbe();
  const random = new Random(3);
  const { forerun, store } = await open({ probe, ...options });
  let first = 0;
  for (let run = 0; run < 30 + runs; run++) {
    if (run === 30) first = probe.calls;
    const load = 0.5 + random.next();
    probe.cpu = helps ? load / 10 : 0.1;
    const launcher = newProcessEachRun ? (await open({ probe, store })).forerun : forerun;
    const ticket = await launcher.start('etl');
    vi.advanceTimersByTime(1000 * seconds * load);
    await launcher.finish(ticket);
    if (newProcessEachRun) await launcher.close();
  }
  return { first, later: probe.calls - first, share: ((probe.calls - first) * 0.25) / (runs * seconds) };
}

test.each([false, true])(
  'probing settles near a fiftieth of the time (a process per run: %s)',
  async (newProcessEachRun) => {
    const { first, share } = await probesFor({ runs: 250, seconds: 1, newProcessEachRun });
    expect(first).toBe(30);
    expect(share).toBeGreaterThan(0.015);
    expect(share).toBeLessThan(0.022);
  },
);

test('probing thins out where it does not help, but goes on', async () => {
  const { share } = await probesFor({ runs: 600, seconds: 1, helps: false });
  expect(share).toBeGreaterThan(0);
  expect(share).toBeLessThan(0.008);
});

test('a long job is always probed, and so is any job on request', async () => {
  expect(await probesFor({ runs: 20, seconds: 3600, helps: false })).toMatchObject({ later: 20 });
  expect(await probesFor({ runs: 20, seconds: 0.1, probing: 'always' })).toMatchObject({ later: 20 });
});

test('a fresh reading is shared between jobs and processes', async () => {
  const probe = fakeProbe();
  const { forerun, store } = await open({ probe });
  await forerun.finish(await forerun.start('a'));
  const other = (await open({ probe, store })).forerun;
  expect(await other.start('b')).toMatchObject({ probe: { cpu: 0.1 } });
  expect(probe.calls).toBe(1);
  vi.advanceTimersByTime(6000);
  await other.start('c');
  expect(probe.calls).toBe(2);
});

test.runIf(process.platform === 'linux')('a run that is not probed still gets the run queue', async () => {
  const { forerun } = await open({ probe: true });
  for (let run = 0; run < 30; run++) await forerun.record('etl', { seconds: 0.01 });
  const ticket = await forerun.start('etl');
  expect([ticket.probe, ticket.signals]).toEqual([
    undefined,
    { cores: expect.any(Number), runnable: expect.any(Number) },
  ]);
});

test.each([2000, 86_400_000])('a reading dated %i ms ahead does not stop probing', async (ahead) => {
  const probe = fakeProbe();
  const { forerun, store } = await open({ probe });
  await forerun.finish(await forerun.start('etl'));
  vi.setSystemTime(Date.now() - ahead);
  probe.cpu = 0.3;
  expect(await forerun.start('etl')).toMatchObject({ probe: { cpu: 0.3 } });
  await forerun.close();
  expect(await store.learning.readReadings(0)).toMatchObject([{ time: Date.now(), probe: { cpu: 0.3 } }]);
});

test('a reading from the future stands for no host, and a run from the future stops no sharing', async () => {
  const probe = fakeProbe();
  const { forerun, store } = await open({ probe });
  const tomorrow = Date.now() + 86_400_000;
  await store.learning.writeReading({ host: 'there', time: tomorrow, seconds: 0.25, probe: { cpu: 9 } });
  await forerun.record('etl', { time: tomorrow, seconds: 1 });
  expect(await forerun.predictByHost('etl')).toEqual([]);
  for (let run = 0; run < 2; run++) expect(await forerun.start('etl')).toMatchObject({ probe: { cpu: 0.1 } });
  expect(probe.calls).toBe(1);
});
