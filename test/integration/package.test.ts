import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Queue } from 'bullmq';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';
import { eventually } from './examples.js';
import { startRedis } from './servers/redis.js';

const root = resolve(import.meta.dirname, '../..');
const work = mkdtempSync(join(tmpdir(), 'forerun-package-'));
const source = join(work, 'source');
let tarball;

// What is packed and installed is the last commit, as a user gets it.
beforeAll(async () => {
  await execa('git', ['clone', '--quiet', root, source]);
  symlinkSync(join(root, 'node_modules'), join(source, 'node_modules'));
  await execa('npm', ['pack', '--pack-destination', work], { cwd: source });
  tarball = join(
    work,
    readdirSync(work).find((file) => file.endsWith('.tgz')),
  );
});
afterAll(() => rmSync(work, { recursive: true, force: true }));

/** An environment in which every C compiler fails. */
function withoutCompiler() {
  const folder = scratchFolder();
  for (const name of ['cc', 'gcc', 'clang', 'zig'])
    writeFileSync(join(folder, name), '#!/bin/sh\nexit 127\n', { mode: 0o755 });
  return { PATH: `${folder}:${process.env.PATH}`, CC: '', ZIG: '' };
}

const MAIN_JOB = `
  const { Forerun } = require('forerun');
  Forerun.open().then(async (forerun) => {
    const { value, predicted } = await forerun.run('etl', () => 7);
    console.log(value, predicted.runs, (await import('forerun')).Forerun === Forerun);
    await forerun.close();
  });`;

describe('installs in an empty folder and runs the main job', () => {
  test.each([
    [
      'the tarball, with no compiler and no scripts',
      { backend: 'native', noCompiler: true, flags: ['--ignore-scripts'] },
    ],
    ['a git URL', { backend: 'native', git: true }],
    ['a git URL, with no compiler', { backend: 'js', git: true, noCompiler: true }],
  ])('from %s', { timeout: 900_000 }, async (_, { backend, git, noCompiler, flags = [] }) => {
    const cwd = scratchFolder({ 'package.json': '{}' });
    const env = { ...(noCompiler && withoutCompiler()), FORERUN_STORE: join(cwd, 'runs.db') };
    const inFolder = execa({ cwd, env });
    await inFolder('npm', ['install', '--prefer-offline', ...flags, git ? `git+file://${source}` : tarball]);

    const forerun = join(cwd, 'node_modules/.bin/forerun');
    const reading = JSON.parse((await inFolder`${forerun} probe --json`).stdout);
    expect(reading).toMatchObject({ backend, cpu: expect.any(Number) });
    expect(Boolean(reading.fallback)).toBe(backend === 'js');
    await inFolder`${forerun} run --job etl -- sleep 0.1`;
    expect((await inFolder`${forerun} run --job etl -- sleep 0.1`).stderr).toContain('etl should take about');
    expect((await inFolder('node', ['-e', MAIN_JOB])).stdout).toBe('7 2 true');
    const runs = JSON.parse((await inFolder`${forerun} history etl --json`).stdout);
    expect(runs[0].usage?.peakMemory > 0).toBe(backend === 'native');
    for (const peer of ['pg', 'bullmq', 'prom-client'])
      expect(existsSync(join(cwd, 'node_modules', peer))).toBe(false);
  });
});

test('the tarball holds a prebuild for every target, and passes publint and attw', async () => {
  const { stdout } = await execa('tar', ['tzf', tarball]);
  expect(stdout.match(/prebuilds\/.*\.node$/gm)).toHaveLength(6);
  expect(stdout.match(/prebuilds\/.*\.supervisor$/gm)).toHaveLength(6);
  expect(stdout).toContain('THIRD-PARTY-LICENCES.txt');
  const tool = execa({ cwd: root, preferLocal: true });
  await tool`publint run --strict ${tarball}`;
  await tool`attw ${tarball}`;
});

describe('installed from the tarball', () => {
  const cwd = join(work, 'user');
  const inProject = execa({ cwd, env: { FORERUN_STORE: join(cwd, 'runs.db') } });
  const tool = (name) => join(root, 'node_modules/.bin', name);

  beforeAll(async () => {
    cpSync(join(import.meta.dirname, 'user-project'), cwd, { recursive: true });
    writeFileSync(join(cwd, 'package.json'), '{}');
    await inProject('npm', ['install', '--prefer-offline', tarball]);
  });

  test('it takes at most 45 MB, and no TensorFlow.js', async () => {
    expect(parseInt((await inProject`du -sk node_modules`).stdout) * 1024).toBeLessThan(45e6);
    expect(existsSync(join(cwd, 'node_modules/@tensorflow'))).toBe(false);
  });

  test('a program written for 0.1.0 runs, and trains its networks', async () => {
    expect(await inProject`node program.mjs`).toMatchObject({ stdout: 'done', stderr: '' });
  });

  test.each(['before', 'after'])(
    "it trains %s a host program's own TensorFlow.js, and leaves that alone",
    async (when) => {
      const hosts = join(root, 'node_modules/@tensorflow/tfjs');
      const { stdout, stderr } = await inProject`node beside-tensorflow.mjs ${hosts} ${when}`;
      expect(JSON.parse(stdout)).toEqual({ trained: true, tensors: 1, doubled: [2, 4] });
      expect(stderr).not.toMatch(/already|overwrit/i);
    },
  );

  test.each([
    ['cjs', []],
    ['mjs', ['--format=esm']],
  ])('a .%s bundle runs beside node_modules, and elsewhere says what is missing', async (ending, flags) => {
    const bundle = `bundle.${ending}`;
    const built = await inProject(tool('esbuild'), [
      'program.mjs',
      '--bundle',
      '--platform=node',
      `--outfile=${bundle}`,
      ...flags,
    ]);
    expect(built.stderr).not.toMatch(/warning/i);
    expect(await inProject`node ${bundle}`).toMatchObject({ stdout: 'done', stderr: '' });
    const away = join(scratchFolder(), bundle);
    cpSync(join(cwd, bundle), away);
    expect((await inProject({ reject: false })`node ${away}`).stderr).toContain('needs the package libsql');
  });

  test.each([
    ['types.cts', 'node16'],
    ['types.mts', 'node16'],
    ['types.ts', 'commonjs'],
  ])('%s compiles under module %s and exact optional properties', async (file, module) => {
    cpSync(join(cwd, 'types.txt'), join(cwd, file));
    const types = ['--typeRoots', join(root, 'node_modules/@types'), '--types', 'node'];
    const settings = ['--noEmit', '--strict', '--exactOptionalPropertyTypes', '--target', 'es2022'];
    const { stdout } = await inProject(tool('tsc'), [...settings, ...types, '--module', module, file], {
      reject: false,
    });
    expect(stdout).toBe('');
  });

  test('every link of its README and manual leads to a page and heading that it holds', () => {
    const installed = join(cwd, 'node_modules/forerun');
    const pages = readdirSync(installed, { recursive: true }).filter((file) =>
      /^(?!node_modules).*\.md$/.test(file),
    );
    const headings = (path) =>
      [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const dead = pages.flatMap((page) =>
      [
        ...readFileSync(join(installed, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
      ].flatMap(([link, file, heading]) => {
        const path = file ? join(installed, dirname(page), file) : join(installed, page);
        return existsSync(path) && (!heading || headings(path).includes(heading)) ? [] : `${page}: ${link}`;
      }),
    );
    expect([pages.length > 20, dead]).toEqual([true, []]);
  });

  describe('the snippets of the manual, as they stand', () => {
    const blocks = (page, language) =>
      [
        ...readFileSync(join(cwd, 'node_modules/forerun', page), 'utf8').matchAll(/^```(\w+)\n([^]*?)^```/gm),
      ].flatMap(([, kind, code]) => (kind === language ? code : []));
    const run = (code, options) => {
      writeFileSync(join(cwd, 'snippet.mts'), code);
      return inProject(
        process.execPath,
        ['--import', pathToFileURL(join(root, 'node_modules/tsx/dist/loader.mjs')).href, 'snippet.mts'],
        options,
      );
    };

    test('the launcher', async () => {
      const { stderr } = await inProject('sh', ['-e'], { input: blocks('README.md', 'sh')[1] });
      expect(stderr).toMatch(/pack took[^]*\d+ succeeded/);
      expect((await run(blocks('README.md', 'ts')[0])).stdout).toMatch(/next run: [\d.]+ s[^]*memory: \d+/);
    });

    test('the autoscaler', async () => {
      const redis = await startRedis();
      const queue = new Queue('videos', { connection: { url: redis.url } });
      await queue.addBulk(Array.from({ length: 500 }, () => ({ name: 'encode', data: {} })));
      symlinkSync(join(root, 'node_modules/bullmq'), join(cwd, 'node_modules/bullmq'));
      const scaler = run(blocks('README.md', 'ts')[1], {
        env: { REDIS_PORT: new URL(redis.url).port },
        reject: false,
      });
      onTestFinished(() => (scaler.kill(), queue.close().then(redis.stop)));
      let said = '';
      scaler.stdout.on('data', (text) => (said += text));
      await eventually(() => expect(said).toMatch(/run ([2-9]|\d\d+) workers/));
    });

    test('the scheduler', async () => {
      expect((await run(blocks('README.md', 'ts')[2])).stdout.match(/^run video-\d+ on \w+$/gm)).toHaveLength(
        4,
      );
    });

    test('the building blocks, and a batch', async () => {
      const [learn, forecast] = blocks('docs/building-blocks.md', 'ts');
      expect((await run(learn)).stdout).toMatch(/^\[ [\d.]+, [\d.]+ \]/m);
      expect((await run(forecast)).stdout).toContain('median');
      expect((await run(blocks('docs/batch.md', 'ts')[0])).stdout).toMatch(/^true /m);
    });
  });
});
