import { expect, test } from 'vitest';
import { Forerun, Probe, RuntimeModel } from '../../src/index.js';

const open = () => Forerun.open({ store: ':memory:', probe: false });

test('an unknown option is refused, and the nearest known one named', async () => {
  const forerun = await open();
  const ticket = await forerun.start('job');
  const mistakes = {
    store: () => Forerun.open({ stor: ':memory:' }),
    timeoutSeconds: () => forerun.run('job', () => 1, { timeout: 5 }),
    labels: () => forerun.start('job', { label: {} }),
    outcome: () => forerun.finish(ticket, { outcom: 'failed' }),
    size: () => forerun.record('job', { seconds: 1, Size: 3 }),
    limitSeconds: () => forerun.predict('job', { limit: 3 }),
    confidence: () => forerun.recommend('job', { confidance: 0.9 }),
    cpuTrace: () => forerun.timeLeft(ticket, { trace: [] }),
    after: () => forerun.predictPipeline([{ id: 'a', job: 'job', afer: [] }]),
    directory: async () => new Probe({ dir: '/tmp' }),
  };
  for (const [meant, call] of Object.entries(mistakes))
    await expect(call()).rejects.toThrow(`Did you mean ${meant}?`);
  for (const call of [
    (odd) => forerun.running(odd),
    (odd) => forerun.record('job', { seconds: 1 }, odd),
    (odd) => forerun.accuracy('job', odd),
    (odd) => forerun.setModel('job', 'default', odd),
    (odd) => forerun.publishReading(odd),
    (odd) => forerun.loadArrivals('queue', odd),
    (odd) => forerun.saveArrivals('queue', undefined, odd),
    (odd) => new Probe().measure(odd),
  ])
    await expect(call({ signl: 1 })).rejects.toThrow('Did you mean signal?');
  await expect(forerun.run('job', () => 1, { zzz: 1 })).rejects.toThrow(/no option "zzz". It has time, size/);
  expect(await forerun.predict('job')).toBeUndefined();
});

test('what finish or record would leave unread is refused, and nothing is stored', async () => {
  const forerun = await open();
  const ticket = await forerun.start('job');
  await expect(forerun.finish(ticket, { size: 5 })).rejects.toThrow('finish has no option "size"');
  for (const ending of [{ exitCode: 1 }, { exitCode: null, signal: 'SIGKILL' }]) {
    await expect(forerun.finish(ticket, ending)).rejects.toThrow('outcome must be given');
    await expect(forerun.record('job', { seconds: 1, ...ending })).rejects.toThrow('outcome must be given');
  }
  expect(await forerun.health()).toEqual([]);
  expect(await forerun.record('job', { seconds: 1, outcome: 'killed', signal: 'SIGKILL' })).toBe(true);
});

test('options may be shared, and results passed back', async () => {
  const forerun = await open();
  const options = { size: 3, labels: { kind: 'a' }, timeoutSeconds: 60 };
  expect(await forerun.predictPipeline([{ id: 'a', job: 'job', script: 'data of its own' }])).toBeUndefined();
  const finished = await forerun.run('job', () => 1, options);
  expect(await forerun.record('copy', finished)).toBe(true);
  const ticket = await forerun.start('job');
  await forerun.finish(ticket, finished);
  for (const known of [options, ticket]) expect((await forerun.predict('job', known)).runs).toBe(2);
});

test('a reading in place of the conditions is told where it belongs', async () => {
  const reading = { cpu: 0.1, memory: 0.1, method: 'js/quick/1', time: 1, signals: {} };
  await expect((await open()).predict('job', reading)).rejects.toThrow('{ probe: reading }');
  expect(() => new RuntimeModel().predict(reading)).toThrow('{ probe: reading }');
});
