import { availableParallelism } from 'node:os';
import { afterEach, expect, it, vi } from 'vitest';
import { HorizonClassifier } from '../../src/index.js';
import { packageFile } from '../../src/system/package-file.js';
import { workerThreads } from '../../src/act/training/threads.js';
import { onThisThread, phased } from '../support/usage-series.js';

vi.mock('../../src/system/package-file.js', { spy: true });
afterEach(() => packageFile.mockReset());

async function fitted(options, fitOptions, samples = phased(200)) {
  const classifier = new HorizonClassifier({ horizons: [5], pool: (task) => task.runInWorker(), ...options });
  await classifier.fit(samples, fitOptions);
  return classifier.toJSON();
}

it('trains the same models on a worker, with progress', async () => {
  const [onWarning, onProgress] = [vi.fn(), vi.fn()];
  expect(await fitted({ onWarning }, { onProgress })).toEqual(await fitted({ pool: onThisThread }));
  expect(onProgress).toHaveBeenLastCalledWith({ done: 2, total: 2 });
  expect(onWarning).not.toHaveBeenCalled();
});

it('uses a worker by default only for long training, which an abort ends', async () => {
  await fitted({ pool: undefined });
  expect(packageFile).not.toHaveBeenCalled();
  const controller = new AbortController();
  const fitOptions = { signal: controller.signal, onProgress: () => controller.abort('enough') };
  await expect(fitted({ pool: undefined, horizons: [1, 2, 3, 4] }, fitOptions, phased(2000))).rejects.toBe(
    'enough',
  );
  expect(packageFile).toHaveBeenCalledWith('dist/horizon-worker.js');
});

it("passes on a worker's error with its code", async () => {
  await expect(fitted({ search: true }, {}, phased(40))).rejects.toMatchObject({ code: 'NOT_ENOUGH_DATA' });
});

it("passes on the caller's own error from onProgress", async () => {
  const mine = new Error('mine');
  const onProgress = () => {
    throw mine;
  };
  await expect(fitted({}, { onProgress })).rejects.toBe(mine);
});

it.each([
  ['is missing', () => '/nowhere/horizon-worker.js', /Cannot find module/],
  ['cannot be located', () => new URL('no address'), /Invalid URL/],
])('falls back, yielding and saying why, when the worker file %s', async (_, locate, reason) => {
  packageFile.mockImplementation(locate);
  let turned = false;
  const onWarning = vi.fn(() => setImmediate(() => (turned = true)));
  expect(HorizonClassifier.fromJSON(await fitted({ onWarning })).models).toHaveLength(2);
  expect(onWarning).toHaveBeenCalledExactlyOnceWith(
    expect.objectContaining({ code: 'UNSUPPORTED', message: expect.stringMatching(reason) }),
  );
  expect(turned).toBe(true);
});

it('queues long trainings, and lets a waiting one be aborted', async () => {
  const slots = Math.max(1, availableParallelism() - 1);
  const finishers = [];
  const submit = (signal) =>
    workerThreads.pool({
      estimatedSeconds: 9,
      signal,
      runInWorker: () => new Promise((finish) => finishers.push(finish)),
    });
  const controller = new AbortController();
  const running = Array.from({ length: slots }, () => submit());
  const [aborted, last] = [submit(controller.signal), submit()];
  controller.abort('enough');
  await expect(aborted).rejects.toBe('enough');
  await vi.waitFor(() => expect(finishers).toHaveLength(slots));
  for (const finish of finishers.splice(0)) finish();
  await Promise.all(running);
  await vi.waitFor(() => expect(finishers).toHaveLength(1));
  finishers[0]();
  await last;
});
