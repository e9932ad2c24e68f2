import { expect, test } from 'vitest';
import { open } from '../support.js';

/** Counts the rounds of the event loop until `stop`. */
function countRounds() {
  const counter = { rounds: 0, stop: () => clearImmediate(next) };
  const tick = () => (counter.rounds++, (next = setImmediate(tick)));
  let next = setImmediate(tick);
  return counter;
}

test('a loop of predictions lets the event loop turn', async () => {
  const { forerun } = await open();
  const counter = countRounds();
  for (let call = 0; call < 50; call++) await forerun.predict('etl');
  counter.stop();
  expect(counter.rounds).toBeGreaterThanOrEqual(50);
});

test('a burst of jobs starts in order, and only a few in each round', async () => {
  const { forerun, store } = await open();
  const counter = countRounds();
  const starts = [];
  const jobs = Array.from({ length: 300 }, (_, index) => index);
  await Promise.all(jobs.map((index) => forerun.run('etl', () => starts.push([index, counter.rounds]))));
  counter.stop();
  expect(starts.map(([index]) => index)).toEqual(jobs);
  expect(starts.slice(16).filter(([, round], index) => round === starts[index][1])).toEqual([]);
  expect(await store.jobs()).toMatchObject([{ runs: 300 }]);
});

test('in a burst, each run is predicted for its own conditions and from all that has been learnt', async () => {
  const { forerun } = await open();
  for (const size of [1, 2, 4, 8, 16, 32]) await forerun.record('etl', { size, seconds: 10 * size });
  const predicted = async (size) => (await forerun.start('etl', { size, time: 1e12 })).predicted;
  const burst = await Promise.all([2, 2, 16, 2].map(predicted));
  expect(burst.map(({ seconds }) => Math.round(Math.log2(seconds / 10)))).toEqual([1, 1, 4, 1]);
  await forerun.record('etl', { size: 2, seconds: 20 });
  expect((await predicted(2)).runs).toBe(burst[3].runs + 1);
});

test.each([{ limitSeconds: 5 }, { host: 'slow' }, { probe: { cpu: 2 } }, { signals: { rows: 2 } }])(
  'a run with %j shares no prediction with one that starts beside it',
  async (own) => {
    const { forerun } = await open();
    const usual = { time: 1e12, host: 'here', probe: { cpu: 1 }, signals: { rows: 1 } };
    for (let run = 0; run < 40; run++)
      await forerun.record('etl', {
        ...usual,
        ...(run % 2 && own),
        limitSeconds: undefined,
        seconds: 10 + 10 * (run % 2),
      });
    const both = [usual, { ...usual, ...own }];
    const alone = [];
    for (const options of both) alone.push((await forerun.predict('etl', options)).toJSON());
    const tickets = await Promise.all(both.map((options) => forerun.start('etl', options)));
    expect(alone[0]).not.toEqual(alone[1]);
    expect(tickets.map(({ predicted }) => predicted)).toEqual(alone);
  },
);
