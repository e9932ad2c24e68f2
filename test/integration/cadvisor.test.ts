import { expect, test } from 'vitest';
import { cadvisorQueries, PrometheusSource } from '../../src/adapters/prometheus/index.js';
import { startPrometheus } from './servers/prometheus.js';

const START = (Math.floor(Date.now() / 3.6e6) - 6) * 3.6e6;
const [RESTART, END] = [900, 1800];
const COUNTERS = {
  cpu: 'cpu_usage_seconds_total',
  read: 'fs_reads_bytes_total',
  written: 'fs_writes_bytes_total',
  some: 'pressure_cpu_waiting_seconds_total',
  full: 'pressure_cpu_stalled_seconds_total',
};

/** The series of one container with steady rates. Like cAdvisor's, its samples are up to 14 s older than the scrape. */
function container(pod, { memory, ...rates }, { every, id = 'first', from = 0, to = END, lagging = true }) {
  const times = [];
  for (let scrape = from; scrape <= to; scrape += every)
    times.push(Math.max(from, scrape - (lagging ? (7 * times.length) % 15 : 0)));
  const series = (metric, valueAt, more = '') =>
    times.map(
      (time) =>
        `container_${metric}{namespace="shop",pod="${pod}",container="main",id="/${pod}/${id}"${more}} ${valueAt(time)} ${START / 1000 + time}`,
    );
  const counters = Object.entries(rates).flatMap(([name, rate]) =>
    (COUNTERS[name].startsWith('fs') ? [',device="/dev/sda"', ',device="/dev/sdb"'] : ['']).flatMap(
      (device) => series(COUNTERS[name], (time) => rate * (time - from), device),
    ),
  );
  return [...counters, ...series('memory_working_set_bytes', () => memory)];
}

async function read(containers) {
  const url = await startPrometheus({ history: `${containers.flat().join('\n')}\n# EOF\n` });
  const warnings = [];
  const source = new PrometheusSource({ url, onWarning: ({ message }) => warnings.push(message) });
  const range = { since: START + 180_000, until: START + 1000 * END, stepSeconds: 10 };
  return { warnings, history: (pod, options) => source.history(cadvisorQueries({ pod, ...options }), range) };
}

test.each([15, 30, 60])(
  'with scrapes every %i s, a pod has every figure at every step, and none doubles after a restart',
  async (every) => {
    const use = { cpu: 2, read: 100, written: 50 };
    const { history, warnings } = await read([
      container('steady', { ...use, memory: 4000 }, { every }),
      container('restarted', { ...use, memory: 4000 }, { every, to: RESTART }),
      container('restarted', { ...use, memory: 1000 }, { every, from: RESTART + 1, id: 'second' }),
      // The old container is exported for five more minutes.
      container('overlapping', { memory: 4000 }, { every, to: RESTART + 300, lagging: false }),
      container(
        'overlapping',
        { cpu: 1, memory: 1000 },
        { every, from: RESTART, id: 'second', lagging: false },
      ),
      ...['kubelet', 'cadvisor'].map((job) =>
        container('twice', { ...use, memory: 4000 }, { every }).map((line) =>
          line.replace('{', `{job="${job}",`),
        ),
      ),
      container('deleted', { ...use, memory: 4000 }, { every, to: RESTART }),
    ]);
    const steady = await history('steady');
    expect(steady).toHaveLength(163);
    for (const { cpu, io, memory } of steady) {
      expect(cpu).toSatisfy((cores) => cores > 1.5 && cores < 2.01);
      expect([io / cpu, memory]).toEqual([expect.closeTo(150), 4000]);
    }
    expect(await history('twice')).toEqual(steady);
    for (const pod of ['restarted', 'overlapping'])
      for (const { time, cpu = 0, memory } of await history(pod)) {
        const seconds = (time - START) / 1000;
        if (seconds !== RESTART) expect(memory, `${pod} at ${seconds}`).toBe(seconds < RESTART ? 4000 : 1000);
        expect(cpu, `${pod} at ${seconds}`).toBeLessThan(2.6);
      }
    expect((await history('deleted')).at(-1).time).toBeLessThanOrEqual(START + 1000 * (RESTART + 90));
    expect(warnings).toEqual([]);
  },
);

test('a window too short for the scrapes is warned of', async () => {
  const { history, warnings } = await read([container('db', { cpu: 2, memory: 1 }, { every: 60 })]);
  await history('db', { windowSeconds: 30 });
  expect(warnings).toEqual([expect.stringContaining('A rate needs two scrapes')]);
});

test('pressure becomes waiting cores, and a counter that stays at zero is unknown', async () => {
  const pods = {
    'one-thread-with-a-quarter-core': [{ cpu: 0.25, some: 0.75, full: 0.75 }, 0.75],
    'eight-threads-throttled-to-two-cores': [{ cpu: 2, some: 0.75, full: 0.75 }, 6],
    'eight-threads-on-four-cores': [{ cpu: 4, some: 1, full: 0 }, 4],
    'without-the-stalled-metric': [{ cpu: 4, some: 0.5 }, 2],
    'without-pressure-in-the-kernel': [{ cpu: 4, some: 0, full: 0 }, undefined],
  };
  const { history } = await read(
    Object.entries(pods).map(([pod, [rates]]) =>
      container(pod, { ...rates, memory: 1 }, { every: 60, lagging: false }),
    ),
  );
  for (const [pod, [, cores]] of Object.entries(pods)) {
    const distinct = new Set((await history(pod)).map(({ waiting }) => waiting?.toFixed(2)));
    expect([...distinct], pod).toEqual([cores?.toFixed(2)]);
  }
});
