import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test, vi } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';
import { lockStore } from '../support/sqlite.js';
import { open } from './support.js';

const codes = (warnings) => [...new Set(warnings.map(({ code }) => code))];

test('a foreign store warns and the job runs, while predict and record reject', async () => {
  const path = join(scratchFolder({ 'notes.txt': 'not a database' }), 'notes.txt');
  const { forerun, warnings } = await open({ store: path });
  expect(await forerun.run('etl', () => 7)).toMatchObject({ value: 7, stored: false });
  expect(codes(warnings)).toEqual(['STORE_FOREIGN']);
  await expect(forerun.predict('etl')).rejects.toMatchObject({ code: 'STORE_FOREIGN' });
  await expect(forerun.record('etl', { seconds: 1 })).rejects.toMatchObject({ code: 'STORE_FOREIGN' });
  expect(warnings.at(-1).message).toMatch(/notes\.txt.*a run of etl is kept in .*spool/);
});

test('a run is kept until a store that could not be opened can be', async () => {
  const path = join(scratchFolder(), 'runs.db');
  writeFileSync(path, 'in the way');
  const { forerun } = await open({ store: path });
  await forerun.run('etl', () => undefined);
  rmSync(path);
  await vi.waitFor(async () => expect(await forerun.predict('etl')).toMatchObject({ runs: 1 }), {
    timeout: 20_000,
  });
});

test.runIf(process.platform === 'linux')('a state folder that cannot be made stops no job', async () => {
  const env = { XDG_STATE_HOME: '/proc/no/state', FORERUN_STORE: '' };
  expect(await cli(['run', '--no-probe', 'echo', 'ran'], { env, timeout: 20_000 })).toMatchObject({
    exitCode: 0,
    stdout: 'ran',
    stderr: expect.stringMatching(/ENOENT.*\/proc\/no/),
  });
});

test('a locked store still predicts, and gets the run on close', async () => {
  const path = join(scratchFolder(), 'runs.db');
  const store = await TupleStore.open(path);
  await store.append('etl', { seconds: 1 });
  const { forerun, warnings } = await open({ store, waitSeconds: 0.3 });
  const unlock = lockStore(path);
  expect(await forerun.run('etl', () => 7)).toMatchObject({
    value: 7,
    stored: false,
    predicted: { runs: 1 },
  });
  expect(codes(warnings)).toEqual(['STORE_BUSY']);
  unlock();
  await forerun.close();
  expect(await store.read('etl')).toHaveLength(2);
  await store.close();
});

test('a full store warns and keeps what it had', async () => {
  const path = join(scratchFolder(), 'runs.db');
  const [node, args] = nodeScript(`
    const codes = new Set();
    const launcher = await forerun.Forerun.open({ store: '${path}', probe: false, onWarning: (w) => codes.add(w.code) });
    let stored = 0, ran = 0;
    for (let run = 0; run < 60; run++) stored += (await launcher.run('etl', () => ran++)).stored;
    console.log(JSON.stringify({ ran, stored, codes: [...codes] }));`);
  const { stdout } = await execa('sh', ['-c', 'ulimit -f 400; exec "$@"', 'sh', node, ...args]);
  const { ran, stored, codes } = JSON.parse(stdout);
  expect(ran).toBe(60);
  expect(stored).toBeLessThan(60);
  expect(codes).toEqual([expect.stringMatching(/^STORE_(FULL|UNAVAILABLE)$/)]);
  const store = await TupleStore.open(path);
  expect((await store.read('etl')).length).toBeGreaterThanOrEqual(stored);
  await store.close();
});

test.each([
  ['rejects', () => Promise.reject(new Error('broken'))],
  ['gives nonsense', async () => ({ cpu: NaN })],
  ['gives nothing', async () => undefined],
])('a probe that %s warns and the job runs', async (_, measure) => {
  const { forerun, store, warnings } = await open({ probe: { measure } });
  expect(await forerun.run('etl', () => 7)).toMatchObject({ value: 7, stored: true });
  expect(warnings).toMatchObject([{ message: expect.stringContaining('without a probe') }]);
  expect((await store.read('etl'))[0].probe).toBeUndefined();
});

test('a learner, listener and warning handler that all throw cannot fail a job', async () => {
  const fail = vi.fn(() => {
    throw new Error('broken');
  });
  const { forerun, store } = await open({ model: () => ({ predict: fail, learn: fail }), onWarning: fail });
  forerun.subscribe(fail);
  for (const value of [1, 2])
    expect(await forerun.run('etl', () => value)).toMatchObject({ value, stored: true });
  expect(await store.read('etl')).toHaveLength(2);
  expect(fail).toHaveBeenCalled();
});

test('nothing is printed, and nothing keeps the process alive, even without close', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const script = `
    for (const backend of ['js', 'auto'])
      await (await forerun.Forerun.open({ store: '${store}', probe: new forerun.Probe({ backend }) }))
        .run('etl', () => 1, { timeoutSeconds: 1000 });`;
  expect(await execa(...nodeScript(script))).toMatchObject({ stdout: '', stderr: '' });
});

async function openLongHistory() {
  const slow = {
    predict: () => undefined,
    learn: () => setTimeout(20),
    toJSON: () => ({ format: 'slow', version: 1 }),
  };
  const { forerun, store, warnings } = await open({ model: () => slow, waitSeconds: 0.25 });
  await store.appendAll(Array.from({ length: 100 }, () => ({ job: 'etl', run: { seconds: 1 } })));
  return { forerun, warnings };
}

test('a run that is stored after a long history gives no warning', async () => {
  const { forerun, warnings } = await openLongHistory();
  expect([await forerun.record('etl', { seconds: 1 }), warnings]).toEqual([true, []]);
});

test('a history too long for one wait is not blamed on the store', async () => {
  const { forerun, warnings } = await openLongHistory();
  await forerun.start('etl');
  expect(warnings).toMatchObject([
    { code: 'TIMEOUT', message: expect.stringMatching(/too long to learn.*older history/) },
  ]);
});

test('a program that blocks the event loop is not taken for a slow store', async () => {
  const { forerun, warnings } = await open({ waitSeconds: 0.05 });
  const ticket = await forerun.start('etl');
  let result;
  void forerun.finish(ticket).then((finished) => (result = finished));
  while (!result) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 55);
    await new Promise(setImmediate);
  }
  expect([result.stored, warnings]).toEqual([true, []]);
});
