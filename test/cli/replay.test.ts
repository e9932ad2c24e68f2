import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { TupleStore } from '../../src/index.js';
import { steady, trace } from '../model/traces.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const SQLITE = resolve('examples/traces/sqlite.csv');
const json = async (args, options) => JSON.parse((await cli(['replay', ...args, '--json'], options)).stdout);
const samples = trace(400, (index, noise) => ({
  time: 1.7e12 + index * 3000,
  cpu: (index % 20 < 10 ? 1 : 0.1) * noise(0.1),
}));

describe('forerun replay', () => {
  it('prints each model beside the trivial rules, and the default wins on a real trace', async () => {
    const { stdout, exitCode } = await cli(['replay', SQLITE]);
    const errors = Object.fromEntries(
      [...stdout.matchAll(/^(\S.*?) +350 +([\d.]+) %/gm)].map(([, name, error]) => [name, +error]),
    );
    expect(exitCode).toBe(0);
    expect(Object.keys(errors)).toHaveLength(9);
    expect(errors['last run']).toBeGreaterThan(errors.default);
    expect(Math.min(...Object.values(errors))).toBe(errors.default);
  });

  it('reads standard input, with chosen models and a limit', async () => {
    const result = await json(['-', '--model', 'sgd,default', '--limit', '80'], {
      input: readFileSync(SQLITE),
    });
    expect(result).toMatchObject({ runs: 80, warmup: 50, learners: [{ name: 'sgd' }, { name: 'default' }] });
  });

  it('back-tests scaling on a file, and on the stored jobs', async () => {
    const runs = [0, 10, 20, 30].map((wait) => ({
      time: 1.7e12 + 1000 * wait,
      seconds: 10,
      queuedSeconds: wait,
    }));
    const rows = runs.map((run, index) => `${index < 3 ? 'mail' : 'export'},${Object.values(run).join()}`);
    const input = ['job,time,seconds,queuedSeconds', ...rows].join('\n');
    const flags = ['--scaling', '--within', '15', '--within', 'export=1m', '--replicas', '2'];
    const { stdout } = await cli(['replay', '-', ...flags], { input });
    expect(stdout).toMatch(/a fixed pool of 2 +1\.\d\d +1 \(25\.00 %\) +2 +2 +0/);

    const store = join(scratchFolder(), 'queue.db');
    await cli(['import', '-', '--store', store], { input });
    expect(await json([...flags, '--store', store])).toMatchObject({
      jobs: 4,
      withoutWait: 0,
      present: { missed: 1 },
    });
  });

  it('shows no password of an address that is given in place of a name', async () => {
    const { stderr, exitCode } = await cli([
      'replay',
      'postgres://me:hunter2@db/runs',
      '--scaling',
      '--within',
      '1m',
    ]);
    expect([exitCode, stderr.includes('hunter2')]).toEqual([3, false]);
  });

  it('sweeps batches and windows', async () => {
    const args = [SQLITE, '--batch', '10,20', '--window', '1,all'];
    const { cells } = await json(args);
    expect(cells.map(({ batchSize, windowSize }) => `${batchSize}/${windowSize}`)).toEqual([
      '10/1',
      '10/all',
      '20/1',
      '20/all',
    ]);
    const { stdout } = await cli(['replay', ...args]);
    expect(stdout).toMatch(new RegExp(`^20 .* ${(100 * cells[3].error).toFixed(1)} %$`, 'm'));
  });

  it('replays a stored job, even beside a script of that name, and a stored workload', async () => {
    const cwd = scratchFolder({ 'etl.sh': 'true' });
    const path = join(cwd, 'store.db');
    const store = await TupleStore.open(path);
    for (const run of steady(12)) await store.append('etl.sh', run);
    await store.appendSamples('db', samples);
    await store.close();
    expect(await json(['etl.sh', '--store', path], { cwd })).toMatchObject({ job: 'etl.sh', runs: 12 });
    expect(await json(['db', '--store', path, '--horizon', '5'])).toMatchObject({
      workload: 'db',
      trainingSamples: 280,
    });
  });

  it('scores forecasts on a file of usage', async () => {
    const cwd = scratchFolder({
      'use.csv': `time,cpu\n${samples.map(({ time, cpu }) => `${time},${cpu}`).join('\n')}`,
    });
    const { stdout } = await cli(['replay', 'use.csv', '--horizon', '5'], { cwd });
    expect(stdout).toMatch(/^cpu +5 +boosted/m);
    expect((await cli(['replay', 'use.csv', '--sweep'], { cwd })).stderr).toContain('--sweep is for runs');
  });

  it('leaves out the default horizons that a trace is too short for, but none that was asked for', async () => {
    const input = `time,cpu\n${samples
      .slice(0, 150)
      .map(({ time, cpu }) => `${time},${cpu}`)
      .join('\n')}`;
    const { stdout, stderr } = await cli(['replay', '-', '--workload', 'db'], { input });
    expect(stdout).toMatch(/^cpu +20 +boosted/m);
    expect(stderr).toContain('150 samples are too few to look 100 or 200 ahead');
    expect((await cli(['replay', '-', '--horizon', '1,200'], { input })).exitCode).toBe(1);
  });

  it.each([
    [['nothing'], 3, 'no file or stored job'],
    [['two.csv'], 1, 'choose one with --job'],
    [['two.csv', '--job', 'a'], 1, 'at least 2 successful runs'],
    [[SQLITE, '--model', 'forest'], 2, 'Expected all, or any of default'],
    [[SQLITE, '--sweep', '--model', 'sgd'], 2, 'A sweep takes one --model'],
  ])('explains why it cannot replay (%#)', async (args, exitCode, message) => {
    const cwd = scratchFolder({ 'two.csv': 'job,seconds\na,1\nb,2\nb,3\n' });
    expect(await cli(['replay', ...args], { cwd })).toMatchObject({
      exitCode,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});
