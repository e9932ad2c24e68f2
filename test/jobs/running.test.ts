import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test, vi } from 'vitest';
import { statusLines } from '../../src/cli/commands/status.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { nodeScript } from '../support/scripts.js';
import { open } from './support.js';

const inProcess = (store, code, options) =>
  execa(
    ...nodeScript(
      `const f = await forerun.Forerun.open({ store: '${store}', probe: false, host: 'there' });${code}`,
    ),
    {
      reject: false,
      ...options,
    },
  );

test('a run is listed from its start to its end, however it ends', async () => {
  const { forerun, store } = await open();
  const { forerun: other } = await open({ store });
  await forerun.record('etl', { seconds: 100 });
  const ticket = await forerun.start('new');
  const { value } = await forerun.run('etl', () => forerun.running());
  expect(value).toMatchObject([
    { job: 'new', host: 'here', startedAt: ticket.time },
    { job: 'etl', timeLeft: { overdue: false } },
  ]);
  expect(value[0].timeLeft).toBeUndefined();
  await expect(forerun.runCommand('etl', ['no-such-program'])).rejects.toThrow('not found');
  await expect(forerun.run('etl', () => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
  expect(await other.running()).toMatchObject([{ job: 'new' }]);
  await other.finish(ticket);
  expect(await forerun.running()).toEqual([]);
});

test.runIf(process.platform === 'linux')('a run whose process dies is lost, and is not learnt', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const { forerun } = await open({ store });
  const child = inProcess(store, `await f.run('etl', () => new Promise((end) => setTimeout(end, 1e5)));`);
  await vi.waitFor(async () => expect(await forerun.running()).toHaveLength(1), 20_000);
  const [listed] = JSON.parse((await cli(['status', '--json', '--store', store])).stdout);
  expect(listed).toMatchObject({ job: 'etl', host: 'there' });
  expect(listed.lost).toBeUndefined();
  child.kill('SIGKILL');
  await child;
  expect((await cli(['status', '--store', store])).stdout).toMatch(/^etl +there .* lost$/m);
  expect(await forerun.predict('etl')).toBeUndefined();
});

test('on another machine, a run is lost when its lease lapses, and goes an hour later', async () => {
  const { forerun, store } = await open();
  const entry = { job: 'etl', id: '1', host: 'far', startedAt: Date.now(), owner: 'o' };
  await store.records.put('running', 'o', '{"machine":"far","pid":1}', { leaseSeconds: 35 });
  await store.records.put('running', 'etl\n1', JSON.stringify(entry), { leaseSeconds: 86_400 });
  const lostAfter = async (seconds) => {
    const clock = vi.spyOn(Date, 'now').mockReturnValue(entry.startedAt + 1000 * seconds);
    return (await forerun.running().finally(() => clock.mockRestore())).map(({ lost = false }) => lost);
  };
  expect([await lostAfter(30), await lostAfter(60), await lostAfter(4000)]).toEqual([[false], [true], []]);
});

test.each(['await f.close();', ''])('a ticket outlives its process (%j)', async (ending) => {
  const store = join(scratchFolder(), 'runs.db');
  const { stdout } = await inProcess(store, `console.log(JSON.stringify(await f.start('render')));${ending}`);
  const { forerun } = await open({ store });
  expect(await forerun.running()).toEqual([
    { job: 'render', id: expect.any(String), host: 'there', startedAt: expect.any(Number) },
  ]);
  expect(await forerun.finish(JSON.parse(stdout))).toMatchObject({ stored: true });
  expect(await forerun.running()).toEqual([]);
});

test('an overdue run raises one event, and a ticket that was finished elsewhere none', async () => {
  const { forerun, store } = await open();
  const { forerun: other } = await open({ store });
  for (let run = 0; run < 30; run++) await forerun.record('etl', { seconds: 0.3 });
  const events = [];
  forerun.subscribe((event) => event.type === 'overdue' && events.push(event));
  await other.finish(await forerun.start('etl', { id: 'finished' }), { seconds: 0.3 });
  const late = async () => {
    await vi.waitFor(() => expect(events).not.toEqual([]), 20_000);
    await delay(50);
    return forerun.running();
  };
  const { value } = await forerun.run('etl', late, { id: 'late' });
  expect(events).toMatchObject([{ job: 'etl', id: 'late', host: 'here' }]);
  expect(value).toMatchObject([{ timeLeft: { overdue: true } }]);
});

test.runIf(process.platform !== 'win32')('a function is not timed while its process is stopped', async () => {
  const work = `() => (console.log('started'), new Promise((end) => process.stdin.once('data', end)))`;
  const child = inProcess(':memory:', `console.log((await f.run('etl', ${work})).seconds);`);
  await once(child.stdout, 'data');
  const before = performance.now();
  process.kill(child.pid, 'SIGSTOP');
  await delay(1200);
  child.stdin.end('\n');
  process.kill(child.pid, 'SIGCONT');
  const seconds = Number((await child).stdout.split('\n')[1]);
  expect(seconds).toBeLessThan((performance.now() - before) / 1000 - 0.6);
});

test.each([30, 45, 60, 80, 200])('the status table fits %d columns, and keeps what matters', (columns) => {
  const timeLeft = { seconds: 90, progress: 0.5, overdue: false };
  const run = { job: 'nightly/'.repeat(9), id: '1', host: 'worker-17.eu-west-1.internal', startedAt: 0 };
  const runs = [
    { ...run, timeLeft },
    { ...run, timeLeft: { ...timeLeft, overdue: true } },
    { ...run, job: '\x1b[2J' },
  ];
  const lines = statusLines([...runs, run, run], 60_000, { columns: columns + 5, rows: 5 });
  expect(Math.max(...lines.map(({ length }) => length))).toBeLessThanOrEqual(columns + 5);
  expect(lines.slice(1).map((line) => line.split(/ {2,}/).at(-1))).toEqual([
    '1m 30s',
    expect.stringMatching(columns < 200 ? /^overdue/ : /^overdue, 1m 30s$/),
    'unknown',
    'and 2 more',
  ]);
  expect(lines.join()).not.toContain('\x1b');
});
