import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Forerun } from '../../src/index.js';

const GB = 1e9;
const two = [
  { id: 'a', slots: 1 },
  { id: 'b', slots: 1 },
];

async function setUp(options, history = {}, store = ':memory:') {
  const clock = { seconds: 0 };
  const forerun = await Forerun.open({ store, probe: false, now: () => 1.7e12 + 1000 * clock.seconds });
  onTestFinished(() => forerun.close());
  for (const [job, { seconds = 10, ...usage }] of Object.entries<{ seconds?: number }>(history))
    for (let run = 0; run < 6; run++) await forerun.record(job, { seconds, usage });
  const givenUp = [];
  const dispatcher = forerun.dispatcher({ onGiveUp: (task) => givenUp.push(task), ...options });
  let count = 0;
  const add = (job, times = 1, more = {}) => {
    while (times-- > 0) dispatcher.add({ id: `${job}${count++}`, job, ...more });
  };
  const next = async () => (await dispatcher.next()).map(({ id }) => id);
  /** Obeys the dispatcher until nothing is left. `end` says how a task goes on a host. */
  const drain = async (end, afterEach = () => undefined) => {
    const [running, log] = [[], []];
    for (;;) {
      for (const { id, host } of await dispatcher.next()) {
        const result = end(id, host, running);
        running.push({ id, host, result, start: clock.seconds, end: clock.seconds + result.seconds });
      }
      const first = running.sort((one, other) => one.end - other.end).shift();
      if (!first) return log;
      clock.seconds = first.end + (first.result.launch ?? 0);
      log.push(first);
      await dispatcher.done(first.id, { ...first.result, launch: undefined });
      await afterEach(log);
    }
  };
  return { forerun, dispatcher, clock, givenUp, add, next, drain };
}

describe('order', () => {
  it('starts the critical path first, and then the longest', async () => {
    const history = { short: { seconds: 5 }, long: { seconds: 60 } };
    const { dispatcher, next } = await setUp({ hosts: [{ id: 'a', slots: 2 }] }, history);
    dispatcher.add({ id: 'tail', job: 'long', after: ['head'] });
    dispatcher.add({ id: 'small', job: 'short' });
    dispatcher.add({ id: 'large', job: 'long' });
    dispatcher.add({ id: 'head', job: 'short' });
    expect((await dispatcher.plan()).map(({ id }) => id)).toEqual(['head', 'large', 'tail', 'small']);
    expect(await next()).toEqual(['head', 'large']);
  });

  it('does not let a stream of longer tasks starve a short one', async () => {
    const history = { short: { seconds: 1 }, long: { seconds: 20 } };
    const { add, drain } = await setUp({ hosts: [two[0]] }, history);
    add('short');
    add('long', 2);
    const log = await drain(
      (id) => ({ seconds: id.startsWith('long') ? 20 : 1 }),
      (done) => done.length < 15 && add('long'),
    );
    expect(log.findIndex(({ id }) => id === 'short0')).toBeLessThan(5);
  });

  it('does not let a stream of small tasks starve one that needs the whole host', async () => {
    const { add, drain } = await setUp(
      { hosts: [{ id: 'a', slots: 4, memory: 4 * GB }] },
      { s: {}, big: {} },
    );
    add('s', 4, { memory: GB });
    let turn = 0;
    const log = await drain(
      () => ({ seconds: 8 + (turn++ % 5) }),
      ({ length }) =>
        length === 1 ? add('big', 1, { memory: 4 * GB }) : length < 80 && add('s', 1, { memory: GB }),
    );
    expect(log.findIndex(({ id }) => id.startsWith('big'))).toBeLessThan(30);
  });
});

describe('admission', () => {
  const hosts = [{ id: 'a', slots: 16, memory: 10 * GB }];

  it('goes by learnt memory, and fills the rest with small tasks', async () => {
    const { add, next } = await setUp({ hosts }, { big: { peakMemory: 4 * GB }, small: { peakMemory: 1e8 } });
    add('small', 3);
    add('big', 3);
    expect(await next()).toEqual(['big3', 'big4', 'small0', 'small1', 'small2']);
  });

  it('notices a large run among many trivial ones', async () => {
    const { add, drain, next } = await setUp({ hosts });
    for (let task = 0; task < 50; task++) add('j', 1, { labels: { command: `${task}` } });
    await drain(() => ({ seconds: 0.01, usage: { peakMemory: 1e6 } }));
    add('j', 1, { labels: { command: 'large' } });
    await drain(() => ({ seconds: 0.5, usage: { peakMemory: 6 * GB } }));
    add('j', 2, { labels: { command: 'large' } });
    expect(await next()).toHaveLength(1);
  });

  it('goes by learnt cores', async () => {
    const { add, next } = await setUp(
      { hosts: [{ id: 'a', slots: 16, cores: 8 }] },
      { j: { cpuSeconds: 40 } },
    );
    add('j', 5);
    expect(await next()).toHaveLength(2);
  });

  it('tries an unknown job once before its siblings', async () => {
    const { dispatcher, add, next } = await setUp({ hosts });
    add('new', 10);
    expect([await next(), await next()]).toEqual([['new0'], []]);
    await dispatcher.done('new0', { seconds: 5, usage: { peakMemory: 0.1 * GB } });
    expect(await next()).toHaveLength(9);
  });

  it('lets siblings join a long first run: soon if its memory is reported, and slowly if not', async () => {
    const { dispatcher, clock, add, next } = await setUp({ hosts });
    add('watched', 8);
    add('blind', 8);
    expect(await next()).toEqual(['watched0', 'blind8']);
    clock.seconds = 3;
    dispatcher.progress('watched0', { memory: 1e7 });
    expect(await next()).toHaveLength(7);
    clock.seconds = 70;
    expect(await next()).toEqual(['blind9']);
  });

  it('gives a retry more memory after it ran out', async () => {
    const { dispatcher, add, next } = await setUp({ hosts, retries: 1 });
    add('j', 3, { memory: 4 * GB });
    expect(await next()).toEqual(['j0', 'j1']);
    const usage = { peakMemory: 4 * GB, outOfMemory: true };
    expect(await dispatcher.done('j0', { outcome: 'killed', seconds: 1, usage })).toEqual({ retried: true });
    expect(await next()).not.toContain('j0');
  });

  it('refuses a task that is too large for every host, and goes on with the rest', async () => {
    const history = { huge: { peakMemory: 40 * GB }, small: { peakMemory: 1e8 } };
    const { add, next, givenUp } = await setUp({ hosts }, history);
    add('huge');
    add('small');
    await expect(next()).rejects.toThrow(/"huge0" is too large for every host/);
    expect([await next(), givenUp]).toMatchObject([['small1'], [{ id: 'huge0', cause: 'too-large' }]]);

    const lenient = await setUp({ hosts, runTooLarge: true }, history);
    lenient.add('huge');
    lenient.add('small');
    expect(await lenient.next()).toEqual(['huge0']);
  });
});

describe('placement', () => {
  it('prefers the fast host, and returns to one that has recovered', async () => {
    const { add, drain, clock } = await setUp({ hosts: two });
    const hostsOf = async (tasks, seconds) => {
      const hosts = [];
      while (tasks-- > 0) {
        add('j');
        hosts.push((await drain((_, host) => ({ seconds: seconds[host] })))[0].host);
        clock.seconds += 30;
      }
      return hosts;
    };
    add('j', 20);
    await drain((_, host) => ({ seconds: host === 'a' ? 10 : 20 }));
    expect(await hostsOf(5, { a: 10, b: 20 })).not.toContain('b');
    expect((await hostsOf(6, { a: 100, b: 20 })).slice(2)).not.toContain('a');
    expect((await hostsOf(80, { a: 10, b: 20 })).at(-1)).toBe('a');
  });

  it('keeps a long task for the fast host, while short ones use the slow one', async () => {
    const { dispatcher, add, next } = await setUp({ hosts: two }, { short: {}, long: { seconds: 1000 } });
    dispatcher.report('a', { probe: { cpu: 0.1 } });
    dispatcher.report('b', { probe: { cpu: 0.5 } });
    add('short');
    await next();
    add('short', 30);
    add('long');
    expect(await dispatcher.next()).toMatchObject([{ id: 'short1', host: 'b' }]);
    await dispatcher.done('short0', { seconds: 10 });
    expect(await dispatcher.next()).toMatchObject([{ id: 'long31', host: 'a' }]);
  });

  it('follows probes from the first run on', async () => {
    const { dispatcher, add, drain } = await setUp({ hosts: two });
    dispatcher.report('a', { probe: { cpu: 0.4 } });
    dispatcher.report('b', { probe: { cpu: 0.1 } });
    add('j');
    expect(await drain(() => ({ seconds: 10 }))).toMatchObject([{ host: 'b' }]);
  });

  it('keeps apart the jobs that slow each other, in a later process too', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'forerun-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const hosts = two.map(({ id }) => ({ id, slots: 2 }));
    const first = await setUp({ hosts }, {}, join(folder, 'store.db'));
    for (let round = 0; round < 30; round++) {
      first.add('disk', 1 + (round % 4));
      first.add('cpu', round % 3);
      await first.drain((id, host, running) => {
        const clash = [id, running.find((run) => run.host === host)?.id].every((each) =>
          each?.startsWith('disk'),
        );
        return { seconds: clash ? 30 : 10 };
      });
    }
    expect((await first.forerun.predict('cpu')).runs).toBe(30);
    await first.forerun.close();

    const { dispatcher, add, clock } = await setUp({ hosts }, {}, join(folder, 'store.db'));
    clock.seconds = first.clock.seconds;
    add('disk');
    const [{ host }] = await dispatcher.next();
    const other = host === 'a' ? 'b' : 'a';
    dispatcher.setHost({ id: host, slots: 1 });
    add('cpu');
    await dispatcher.next();
    dispatcher.setHost({ id: host, slots: 2 });
    add('disk');
    expect(await dispatcher.next()).toMatchObject([{ host: other }]);
  });

  it('backs off a host that fails what succeeds elsewhere, and uses it again once it works', async () => {
    const { add, drain, clock } = await setUp({ hosts: two, retries: 3 });
    add('j', 150);
    const log = await drain((_, host) =>
      host === 'a' && clock.seconds < 400 ? { outcome: 'failed', seconds: 0.1 } : { seconds: 10 },
    );
    const failures = log.filter(({ result }) => result.outcome).length;
    expect([failures < 15, log.length - failures]).toEqual([true, 150]);
    expect(log.filter(({ host, result }) => host === 'a' && !result.outcome).length).toBeGreaterThan(30);
  });

  it('backs off a failing host when tasks are few and far between', async () => {
    const { dispatcher, add, drain, clock } = await setUp({ hosts: two });
    const failuresIn = async (nights, isBroken) => {
      const log = [];
      for (; nights > 0; nights--, clock.seconds += 86_400) {
        dispatcher.report('a', { probe: { cpu: 0.1 } });
        dispatcher.report('b', { probe: { cpu: 0.4 } });
        add('j');
        const outcomeOn = (host) => (isBroken && host === 'a' ? 'failed' : 'ok');
        log.push(
          ...(await drain((_, host) => ({ outcome: outcomeOn(host), seconds: host === 'a' ? 10 : 40 }))),
        );
      }
      return [log.filter(({ result }) => result.outcome === 'failed').length, log.at(-1).host];
    };
    await failuresIn(10, false);
    expect((await failuresIn(100, true))[0]).toBeLessThan(15);
    expect(await failuresIn(20, false)).toEqual([0, 'a']);
  });

  it('never stalls on a job that fails everywhere', async () => {
    const { dispatcher, add, drain } = await setUp({ hosts: two.map((host) => ({ ...host, memory: GB })) });
    add('j', 40);
    expect(await drain(() => ({ outcome: 'failed', seconds: 0.01 }))).toHaveLength(40);
    expect(dispatcher.waiting).toBe(0);
  });

  it('follows hosts as they come and go', async () => {
    const { dispatcher, add, next } = await setUp({ hosts: [] });
    add('j', 3);
    expect([await next(), await dispatcher.forecast()]).toEqual([[], undefined]);
    dispatcher.setHost(two[0]);
    expect(await next()).toEqual(['j0']);
    dispatcher.removeHost('a');
    dispatcher.setHost(two[0]);
    expect(await next()).toEqual([]);
    dispatcher.removeHost('a');
    await dispatcher.done('j0', { seconds: 1 });
    expect([await next(), dispatcher.waiting, dispatcher.running]).toEqual([[], 2, 0]);
  });
});

describe('the forecast', () => {
  it('does not take the small inputs of a new job for as long as its large one', async () => {
    const hosts = [{ id: 'a', slots: 1 }];
    const { dispatcher, add, next, clock } = await setUp({ hosts }, { known: { seconds: 1 } });
    add('new', 20, { size: 1 });
    add('new', 1, { size: 1000 });
    expect(await next()).toEqual(['new20']);
    add('known');
    clock.seconds = 100;
    expect((await dispatcher.forecast()).seconds).toBeLessThan(1000);
  });

  it('does not take the stragglers that ended a batch for a slow host', async () => {
    const { dispatcher, add, drain } = await setUp({ hosts: [{ id: 'a', slots: 16 }] });
    add('j', 64);
    await drain((id) => ({ seconds: ['j40', 'j50'].includes(id) ? 200 : 20 + (Number(id.slice(1)) % 5) }));
    add('j');
    const [{ prediction }] = await dispatcher.next();
    expect(prediction.seconds).toSatisfy((seconds) => seconds > 17 && seconds < 28);
  });

  it('counts memory and launch time', async () => {
    const hosts = [{ id: 'a', slots: 8, memory: 2.5 * GB }];
    const { dispatcher, add, drain, clock } = await setUp({ hosts });
    add('j', 60, { memory: GB });
    expect(await dispatcher.forecast()).toBeUndefined();
    let [at, forecast] = [0, undefined];
    await drain(
      () => ({ seconds: 10 }),
      async ({ length }) => {
        if (length === 20) [at, forecast] = [clock.seconds, await dispatcher.forecast()];
      },
    );
    expect(forecast.seconds / (clock.seconds - at)).toBeCloseTo(1, 0.7);
    expect(forecast.low < forecast.quantile(0.7) && forecast.quantile(0.7) < forecast.high).toBe(true);
    expect(await dispatcher.forecast()).toMatchObject({ seconds: 0, high: 0 });

    add('j', 10, { memory: 2 * GB });
    const before = (await dispatcher.forecast()).seconds;
    await drain(() => ({ seconds: 10, launch: 35 }));
    add('j', 10, { memory: 2 * GB });
    expect((await dispatcher.forecast()).seconds).toBeGreaterThan(1.3 * before);
  });
});

describe('mistakes', () => {
  it.each([
    [
      [
        ['x', 'y'],
        ['y', 'x'],
      ],
      'cycle: "x" after "y" after "x"',
    ],
    [
      [
        ['x', 'nobody'],
        ['y', 'x'],
      ],
      '"x" comes after "nobody", which is an unknown id',
    ],
  ])('gives up tasks that can never start: %j', async (edges, message) => {
    const { dispatcher, add, next, givenUp } = await setUp({ hosts: two });
    for (const [id, earlier] of edges) dispatcher.add({ id, job: 'j', after: [earlier] });
    add('j');
    await expect(next()).rejects.toThrow(message);
    expect([await next(), givenUp.map(({ id }) => id)]).toEqual([['j0'], ['x', 'y']]);
  });

  it('names what is wrong, and changes nothing', async () => {
    const { forerun, dispatcher, add, next } = await setUp({ hosts: two });
    add('j');
    expect(() => dispatcher.add({ id: 'j0', job: 'j' })).toThrow('already waiting or running');
    expect(() => dispatcher.add({ id: 'k', job: 'j', afer: ['j0'] })).toThrow('Did you mean after?');
    expect(() => dispatcher.report('c', { probe: { cpu: 1 } })).toThrow('No host has the id "c"');
    expect(() => forerun.dispatcher({ hosts: [two[0], two[0]] })).toThrow('unique among hosts');
    await expect(dispatcher.done('j0')).rejects.toThrow('No running task has the id "j0"');
    await next();
    await expect(dispatcher.done('j0', { seconds: -1 })).rejects.toThrow('seconds must be');
    expect([dispatcher.waiting, dispatcher.running]).toEqual([0, 1]);
  });
});

it('runs or gives up every task of any graph, within the slots, the memory and the retries', async () => {
  const task = fc.record({
    job: fc.constantFrom('p', 'q', '__proto__'),
    memory: fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined }),
    edges: fc.array(fc.nat(), { maxLength: 2 }),
    failures: fc.constantFrom(0, 0, 0, 1, 2),
    seconds: fc.integer({ min: 1, max: 99 }),
  });
  const hosts = [
    { id: 'a', slots: 3, memory: 4 },
    { id: 'b', slots: 2, memory: 2 },
  ];
  const property = fc.asyncProperty(fc.array(task, { maxLength: 25, size: 'max' }), async (tasks) => {
    const { forerun, dispatcher, drain, givenUp } = await setUp({ hosts, retries: 1 });
    const after = tasks.map(({ edges }, index) => (index ? edges.map((edge) => `${edge % index}`) : []));
    tasks.forEach(({ job, memory }, index) =>
      dispatcher.add({ id: `${index}`, job, memory, after: after[index] }),
    );
    let stored = 0;
    forerun.subscribe(({ type }) => type === 'run' && stored++);
    const tries = tasks.map(() => 0);
    const log = await drain((id, host, running) => {
      const there = [{ id }, ...running.filter((run) => run.host === host)];
      const { slots, memory } = hosts.find((each) => each.id === host);
      expect(there.length).toBeLessThanOrEqual(slots);
      expect(there.reduce((all, run) => all + (tasks[run.id].memory ?? 0), 0)).toBeLessThanOrEqual(memory);
      for (const earlier of after[id]) expect(running.some((run) => run.id === earlier)).toBe(false);
      return { seconds: tasks[id].seconds, outcome: tries[id]++ < tasks[id].failures ? 'failed' : 'ok' };
    });
    const succeeds = (id) => tasks[id].failures < 2 && after[id].every(succeeds);
    expect(tries).toEqual(
      tasks.map(({ failures }, id) => (after[id].every(succeeds) ? Math.min(failures + 1, 2) : 0)),
    );
    expect(givenUp.length + new Set(log.map(({ id }) => id)).size).toBe(tasks.length);
    await forerun.close();
    expect(stored).toBe(log.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

it('does not blame the host for the long commands among those of one job', async () => {
  const hosts = [{ id: 'a', slots: 8 }];
  const { forerun, clock } = await setUp({ hosts });
  for (let batch = 0; batch < 3; batch++) {
    const dispatcher = forerun.dispatcher({ hosts });
    for (let n = 0; n < 50; n++) dispatcher.add({ id: `${n}`, job: 'work', labels: { command: `c${n}` } });
    const [forecast, start, running] = [await dispatcher.forecast(), clock.seconds, []];
    while (dispatcher.waiting + dispatcher.running > 0) {
      for (const { id } of await dispatcher.next()) {
        const seconds = Number(id) % 5 === 0 ? 25 : 2.5;
        running.push({ id, seconds, end: clock.seconds + seconds });
      }
      const { id, seconds, end } = running.sort((one, other) => one.end - other.end).shift();
      clock.seconds = end;
      await dispatcher.done(id, { seconds });
    }
    if (batch > 0) expect(forecast.seconds / (clock.seconds - start)).toBeCloseTo(1, 0);
    await expect.poll(async () => (await forerun.predict('work'))?.runs).toBeGreaterThan(50 * batch + 30);
  }
});
