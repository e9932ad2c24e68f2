import { expect, it, onTestFinished } from 'vitest';
import { chooseHost, Forerun } from '../../src/index.js';

/** Host a has taken 10 s for the job, and host b 25 s. */
async function setUp(rounds = 10) {
  const clock = { seconds: 0 };
  const now = () => 1.7e12 + 1000 * clock.seconds;
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now });
  onTestFinished(() => forerun.close());
  const record = async (host, result, gapSeconds = 60) => {
    await forerun.record('j', { host, time: now(), ...result });
    clock.seconds += gapSeconds;
  };
  for (let run = 0; run < rounds; run++) {
    await record('a', { seconds: 10 + run / 10 });
    await record('b', { seconds: 25 + run / 10 });
  }
  const choose = async () => chooseHost(await forerun.predictByHost('j', { hosts: ['a', 'b'] }));
  /** Obeys the choice, and gives the hosts as one string. */
  const obey = async (runs, resultOn, gapSeconds?) => {
    let hosts = '';
    while (hosts.length < runs) {
      const { host } = await choose();
      await record(host, resultOn[host], gapSeconds);
      hosts += host;
    }
    return hosts;
  };
  return { forerun, record, choose, obey };
}

const countOf = (host, hosts) => hosts.split(host).length - 1;
const b = { seconds: 25 };

it('keeps to the fast host while nothing changes', async () => {
  const { obey } = await setUp();
  expect(countOf('b', await obey(60, { a: { seconds: 10 }, b }))).toBe(0);
});

it('spreads runs that start together, by the speed of the hosts', async () => {
  const { forerun, choose } = await setUp();
  let hosts = '';
  while (hosts.length < 35) hosts += (await forerun.start('j', { host: (await choose()).host })).host;
  expect(countOf('a', hosts)).toBeGreaterThan(22);
  expect(countOf('a', hosts)).toBeLessThan(28);
});

it.each([5, 86_400])('backs off a failing host and returns to it, with a run every %i s', async (gap) => {
  const { obey } = await setUp();
  expect(countOf('a', await obey(60, { a: { outcome: 'failed', seconds: 1 }, b }, gap))).toBeLessThan(12);
  expect(await obey(70, { a: { seconds: 10 }, b }, gap)).toMatch(/aaa$/);
});

it('leaves a host that turned slow, and goes back once it has recovered', async () => {
  const { obey } = await setUp();
  expect(countOf('a', await obey(30, { a: { seconds: 100 }, b }))).toBeLessThan(7);
  expect(await obey(120, { a: { seconds: 10 }, b })).toMatch(/aaa$/);
});

it('still gives a host when all are failing, and says so', async () => {
  const { record, choose } = await setUp();
  for (const host of 'ab'.repeat(20)) await record(host, { outcome: 'failed', seconds: 0.1 }, 0.1);
  expect(await choose()).toMatchObject({ host: 'a', reason: expect.stringContaining('failing') });
});

it('ranks a steady host before an erratic one that is usually slower', async () => {
  const { forerun } = await setUp();
  for (let run = 0; run < 30; run++) {
    await forerun.record('k', { host: 'steady', seconds: 60 + (run % 3) });
    await forerun.record('k', { host: 'erratic', seconds: [20, 200, 25, 210, 400][run % 5] });
  }
  const ranking = await forerun.predictByHost('k', { hosts: ['erratic', 'steady'] });
  expect([ranking[0].host, chooseHost(ranking).host]).toEqual(['steady', 'steady']);
});

it('does not blame a host that it has left for the long kind of run that went there', async () => {
  const hopedAfter = async (kindOnB) => {
    const { forerun, record } = await setUp(0);
    const run = (host, kind, pace) =>
      record(host, { labels: { kind }, seconds: pace * (kind === 'long' ? 50 : 5) });
    for (let turn = 0; turn < 60; turn++) {
      if (turn >= 35 && turn < 38) await run('b', kindOnB, 2);
      else await run('a', turn % 2 ? 'long' : 'short', 1 + (turn % 3) / 20);
    }
    const [b] = await forerun.predictByHost('j', { hosts: ['b'], labels: { kind: 'short' } });
    return b.hopedSeconds;
  };
  expect((await hopedAfter('long')) / (await hopedAfter('short'))).toBeCloseTo(1, 0.5);
});
