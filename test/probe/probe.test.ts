import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { Probe } from '../../src/probe/index.js';
import { jsKernels, nativeKernels } from '../../src/probe/kernels.js';
import { runTasks } from '../../src/probe/reading.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';

const linux = process.platform === 'linux';
// With no C compiler there is only JS. The package's integration test insists on the native module.
const backends = nativeKernels() instanceof Error ? ['js'] : ['native', 'js'];
const never = new AbortController().signal;
const task = { threads: 3, chunk: 7, shareBytes: 8192, strideBytes: 128, limitSeconds: 30, setupSeconds: 30 };

describe.each(backends)('%s', (backend) => {
  async function withKernels(work) {
    const kernels = backend === 'js' ? jsKernels() : nativeKernels();
    return work(kernels).finally(() => kernels.close());
  }

  test('a reading names its method, and each time is positive or explained', async () => {
    const directory = scratchFolder();
    const reading = await new Probe({ backend, directory }).measure();
    expect(reading).toMatchObject({ backend, method: `${backend}/quick/1` });
    for (const kind of ['cpu', 'memory', 'disk']) expect(reading[kind] > 0).toBe(!reading.absent?.[kind]);
    expect(reading.cpu).toBeGreaterThan(0);
    expect(readdirSync(directory)).toEqual([]);
  });

  test.each(['cpu', 'memory'])('every thread does exactly the %s work', async (kind) => {
    const timings = await withKernels((kernels) => kernels.run({ ...task, kind, operations: 1000 }, never));
    expect(timings.map(({ operations }) => operations)).toEqual([1000, 1000, 1000]);
  });

  test('endless work is cut short at the limit and scaled up', async () => {
    const endless = { ...task, kind: 'cpu', operations: 1e15, chunk: 1e5, limitSeconds: 0.02 };
    const timings = await withKernels((kernels) => kernels.run(endless, never));
    expect(Math.min(...timings.map(({ seconds }) => seconds))).toBeGreaterThanOrEqual(0.02);
    const times = await withKernels((kernels) => runTasks(kernels, { cpu: endless }, '.', never));
    expect(times.cpu).toBeGreaterThan(10_000);
  });

  test('a timer fires during endless work, and its abort stops the threads', async () => {
    const endless = { ...task, kind: 'memory', operations: 1e15, chunk: 1e5, limitSeconds: 1e6 };
    const work = withKernels((kernels) => kernels.run(endless, AbortSignal.timeout(200)));
    await expect(work).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  test('an array that is not ready in time is absent', async () => {
    const memory = { ...task, kind: 'memory', operations: 1, shareBytes: 2 ** 24, setupSeconds: 1e-9 };
    const times = await withKernels((kernels) => runTasks(kernels, { memory }, '.', never));
    expect(times).toEqual({ absent: { memory: expect.stringMatching(/in time/) } });
  });

  test.runIf(linux).each([
    ['/dev/shm', /in memory/],
    ['/proc/self', /does not exist|not writable/],
    ['/no/such/folder', /does not exist/],
  ])('the disk time is absent for %s, and says why', async (directory, why) => {
    const disk = { ...task, kind: 'disk', operations: 4, strideBytes: 4096 };
    const times = await withKernels((kernels) => runTasks(kernels, { disk }, directory, never));
    expect(times).toEqual({ absent: { disk: expect.stringMatching(why) } });
  });
});

test('callers at the same moment share a reading, which outlives the one that aborts', async () => {
  const directory = scratchFolder();
  const controller = new AbortController();
  const [first, ...others] = [controller.signal, undefined, undefined].map((signal) =>
    new Probe({ directory }).measure({ signal }),
  );
  controller.abort(new Error('mine'));
  await expect(first).rejects.toThrow('mine');
  const [second, third] = await Promise.all(others);
  expect(second).toEqual(third);
  expect(second).not.toBe(third);
  expect((await new Probe({ directory }).measure()).time).toBeGreaterThan(second.time);
});

test.runIf(linux)('threads follow the affinity', async () => {
  const [node, args] = nodeScript('console.log((await new forerun.Probe().measure()).threads)');
  const cpu = /: (\d+)/.exec((await execa('taskset', ['-cp', String(process.pid)])).stdout)[1];
  expect((await execa('taskset', ['-c', cpu, node, ...args])).stdout).toBe('1');
});

test('in a minified bundle, auto falls back to JS and says why, and native refuses', async () => {
  const { build } = await import('tsup');
  const source = `
    import { Probe } from '${join(import.meta.dirname, '../../src/probe/index.ts')}';
    const refusal = await new Probe({ backend: 'native' }).measure().catch((error) => error.code);
    console.log(JSON.stringify({ refusal, ...(await new Probe().measure()) }));`;
  const folder = scratchFolder({ 'app.mjs': source });
  const outDir = join(folder, 'out');
  await build({
    entry: [join(folder, 'app.mjs')],
    outDir,
    format: 'esm',
    minify: true,
    keepNames: true,
    config: false,
    silent: true,
  });
  const { stdout } = await execa(process.execPath, ['--input-type=module'], {
    inputFile: join(outDir, 'app.js'),
    cwd: outDir,
  });
  const fallback = expect.stringContaining('run it beside a node_modules');
  expect(JSON.parse(stdout)).toMatchObject({
    refusal: 'UNSUPPORTED',
    backend: 'js',
    cpu: expect.any(Number),
    fallback,
  });
});

test.each([{ backend: 'gpu' }, { preset: 'slow' }, { directory: '' }])('refuses %o', (options) => {
  expect(() => new Probe(options)).toThrow(Object.keys(options)[0]);
});
