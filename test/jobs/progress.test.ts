import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Random } from '../../src/core/random.js';
import { Forerun } from '../../src/index.js';

/** Plays phases of `[cpuSeconds, threads]` or `[0, secondsAsleep]`, slowed by `slowdownAt(elapsed)`, in 200 or so steps. */
function play(phases, slowdownAt = () => 1) {
  const trace = [];
  let [elapsed, cpu] = [0, 0];
  for (const [work, amount] of phases)
    for (let step = 0; step < 50; step++) {
      elapsed += work ? (slowdownAt(elapsed) * work) / amount / 50 : amount / 50;
      trace.push([elapsed, (cpu += work / 50)]);
    }
  return trace;
}

async function open() {
  const clock = { ms: Date.UTC(2026, 0, 5) };
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: () => clock.ms });
  /** Runs a trace, and gives the predicted ends at each of `shares` of it. */
  const run = async (trace, shares = [], options = {}) => {
    const [began, [seconds, cpuSeconds]] = [clock.ms, trace.at(-1)];
    const ticket = await forerun.start('job', options);
    const ends = [];
    for (const share of shares) {
      const cpuTrace = trace.filter(([elapsed]) => elapsed <= share * seconds);
      const [elapsed] = cpuTrace.at(-1);
      clock.ms = began + 1000 * elapsed;
      const [left, byWall] = [await forerun.timeLeft(ticket, { cpuTrace }), await forerun.timeLeft(ticket)];
      const end = (time) => (elapsed + time) / seconds;
      ends.push({
        left,
        end: end(left.seconds),
        low: end(left.low),
        high: end(left.high),
        byWall: end(byWall.seconds),
      });
    }
    clock.ms = began + 1000 * seconds;
    await forerun.finish(ticket, { seconds, usage: { cpuSeconds, cpuTrace: trace } });
    return ends;
  };
  return { forerun, run };
}

const FAMILIES = {
  'one thread': (work) => [[work, 1]],
  'fetch, then compute': (work) => [
    [0, 200],
    [work, 1],
  ],
  'compute, upload, compute': (work) => [
    [work / 2, 1],
    [0, 150],
    [work / 2, 1],
  ],
  'serial, then parallel': (work) => [
    [work / 4, 1],
    [3 * work, 8],
  ],
};

describe.each(Object.entries(FAMILIES))('%s', (_, phasesOf) => {
  test('the end follows the run beside changing neighbours, and its range holds and narrows', async () => {
    const random = new Random(7);
    const { run } = await open();
    const [early, late] = [[], []];
    for (let index = 0; index < 50; index++) {
      const [before, after, changeAt] = [4 ** random.next(), 4 ** random.next(), 4000 * random.next()];
      const trace = play(phasesOf(300 * 1.1 ** random.next()), (elapsed) =>
        elapsed < changeAt ? before : after,
      );
      const ends = await run(trace, index < 10 ? [] : [0.5, 0.8]);
      if (ends.length > 0) [early, late].forEach((list, place) => list.push(ends[place]));
    }
    const mean = (list, value) => list.reduce((total, each) => total + value(each), 0) / list.length;
    const error = (key) => mean([...early, ...late], (each) => Math.abs(Math.log(each[key])));
    expect(error('end')).toBeLessThan(0.6 * error('byWall'));
    expect(mean([...early, ...late], ({ low, high }) => low <= 1 && high >= 1)).toBeGreaterThan(0.8);
    const width = ({ low, high }) => high - low;
    expect(mean(late, width)).toBeLessThan(0.7 * mean(early, width));
  });
});

test('work and sleep grow with the size', async () => {
  const { run } = await open();
  const traceOf = (size, slowdown) =>
    play(
      [
        [size, 1],
        [0, size / 2],
        [size, 1],
      ],
      () => slowdown,
    );
  for (const size of [10, 20, 40, 15, 30, 60, 25, 50]) await run(traceOf(size, 1), [], { size });
  const [{ end }] = await run(traceOf(120, 3), [0.3], { size: 120 });
  expect(end).toBeCloseTo(1, 0.7);
});

test('work follows a signal of the user', async () => {
  const { run } = await open();
  const runAt = (quality, shares) => run(play([[5 * 3 ** quality, 1]]), shares, { signals: { quality } });
  for (let index = 0; index < 24; index++) await runAt((index * index) % 7 === 4 ? 3 : 0);
  const [{ end }] = await runAt(3, [0.02]);
  expect(end).toBeCloseTo(1, 1);
});

test('runs with many threads do not shorten the prediction of one with few', async () => {
  const { forerun, run } = await open();
  for (let index = 0; index < 20; index++) {
    const threads = index % 2 ? 1 : 8;
    await run(play([[20 + index / 50, threads]]), [], { labels: { threads: `${threads}` } });
  }
  const { seconds } = await forerun.predict('job', { labels: { threads: '1' } });
  expect(seconds / 20).toBeCloseTo(1, 0.7);
});

test('a job that hardly computes is followed by wall time', async () => {
  const { run } = await open();
  for (let index = 0; index < 8; index++)
    await run(
      play([
        [0.5, 1],
        [0, 100 + index],
      ]),
    );
  const [{ end, byWall }] = await run(
    play([
      [0.5, 1],
      [0, 104],
    ]),
    [0.5],
  );
  expect(end).toBe(byWall);
});

test('the time left of a job that hangs grows', async () => {
  const { run } = await open();
  for (let index = 0; index < 8; index++) await run(play([[100 + index, 1]]));
  const [soon, later] = await run(
    play([
      [90, 1],
      [0, 10_000],
    ]),
    [0.1, 0.9],
  );
  expect(later.left.seconds).toBeGreaterThan(5 * soon.left.seconds);
  expect(later.left.overdue).toBe(true);
});

test('any trace gives an ordered, finite time left, and a malformed one an error', async () => {
  const { forerun, run } = await open();
  for (let index = 0; index < 4; index++)
    await run(
      play([
        [0, 5],
        [20 + index, 2],
      ]),
    );
  const ticket = await forerun.start('job');
  const amount = fc.double({ min: 0, max: 1e4, noNaN: true });
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(amount, amount)), async (points) => {
      const cpuTrace = points.sort(([a], [b]) => a - b);
      const { low, seconds, high, mean, progress } = await forerun.timeLeft(ticket, { cpuTrace });
      expect([
        0 <= low,
        low <= seconds,
        seconds <= high,
        high + mean < Infinity,
        progress <= 1,
      ]).not.toContain(false);
    }),
    { seed: 1 },
  );
  await expect(
    forerun.timeLeft(ticket, {
      cpuTrace: [
        [2, 1],
        [1, 1],
      ],
    }),
  ).rejects.toThrow('in the order of time');
});

test.runIf(process.platform === 'linux')(
  'a command is followed by its CPU time unasked, in events and in the list of running jobs',
  async () => {
    const { forerun, run } = await open();
    // It needs 2 s of CPU time, which so far took a thousand times as long.
    for (let index = 0; index < 6; index++) await run(play([[2 + index / 100, 1]], () => 1000));
    const stop = new AbortController();
    const seen = [];
    forerun.subscribe(async (event) => {
      if (event.type !== 'progress' || event.timeLeft.seconds > 100) return;
      seen.push(...(await forerun.running()));
      stop.abort();
    });
    await forerun.runCommand('job', ['sh', '-c', 'while :; do :; done'], {
      signal: stop.signal,
      timeoutSeconds: 30,
    });
    expect(seen[0].timeLeft.seconds).toBeLessThan(100);
  },
);
