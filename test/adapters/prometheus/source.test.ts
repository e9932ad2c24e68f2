import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PrometheusSource } from '../../../src/adapters/prometheus/index.js';
import { failureOf, serve } from '../../support/http.js';

const RANGE = { since: 0, until: 5000, stepSeconds: 1 };
const matrix = (...result) => JSON.stringify({ status: 'success', data: { resultType: 'matrix', result } });

test('what is not a number is absent, and zero is zero', async () => {
  const values = ['0', 'NaN', '+Inf', '-1', '1e3'].map((value, seconds) => [seconds, value]);
  const url = await serve((_, response) => response.end(matrix({ metric: {}, values })));
  expect(await new PrometheusSource({ url }).history({ io: 'x' }, RANGE)).toStrictEqual([
    { time: 0, io: 0 },
    { time: 4000, io: 1000 },
  ]);
});

test("a restarted container's old series gives way to the new, and other series have to be summed", async () => {
  const series = (labels, from, value) => ({
    metric: { pod: 'p', ...labels },
    values: [from, from + 1].map((time) => [time, value]),
  });
  const read = async (...result) =>
    new PrometheusSource({ url: await serve((_, response) => response.end(matrix(...result))) }).history(
      { memory: 'x' },
      RANGE,
    );
  const old = series({ container: 'a', id: '/old' }, 0, '10');
  expect(await read(series({ container: 'a', id: '/new' }, 1, '9'), old)).toMatchObject(
    [10, 9, 9].map((memory) => ({ memory })),
  );
  await expect(read(series({ container: 'b' }, 1, '9'), old)).rejects.toThrow('Sum them');
});

test('credentials go to the server under its prefix, and into no error', async () => {
  const seen = [];
  const url = await serve((request, response) => {
    seen.push([request.url, request.headers.authorization]);
    response.end('<html>Sign in</html>');
  });
  for (const options of [
    { url: `${url}/prom`, token: 'hunter2' },
    { url: url.replace('//', '//ann:hunter2@') },
  ]) {
    const error = await failureOf(new PrometheusSource(options).history({ cpu: 'x' }, RANGE));
    expect(error).toMatchObject({ code: 'REMOTE_FAILED' });
    expect(inspect(error)).not.toContain('hunter2');
  }
  expect(seen).toEqual([
    ['/prom/api/v1/query_range', 'Bearer hunter2'],
    ['/api/v1/query_range', `Basic ${btoa('ann:hunter2')}`],
  ]);
});

test.each([503, 499, 408])(
  'live sampling reads the steps missed to a %i later, each once',
  async (status) => {
    let requests = 0;
    const url = await serve(async (request, response) => {
      const form = new URLSearchParams(await text(request));
      if ([2, 3].includes(++requests)) return response.writeHead(status).end();
      const [start, end] = ['start', 'end'].map((name) => Math.round(1000 * form.get(name)));
      const values = Array.from({ length: (end - start) / 20 + 1 }, (_, index) => [
        (start + 20 * index) / 1000,
        '1',
      ]);
      response.end(matrix({ metric: {}, values }));
    });
    const [times, warnings] = [[], []];
    const source = new PrometheusSource({ url, onWarning: (warning) => warnings.push(warning) });
    for await (const { time } of source.live({ cpu: 'x' }, { stepSeconds: 0.02 }))
      if (times.push(time) > 5 && requests > 3) break;
    expect(times).toEqual(times.map((_, index) => times[0] + 20 * index));
    expect(warnings).toHaveLength(2);
  },
);

test('live sampling goes on once a clock that jumped forward is put right', async () => {
  const realNow = Date.now;
  let aheadMs = 0;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + aheadMs);
  onTestFinished(() => clock.mockRestore());
  let requests = 0;
  const url = await serve(async (request, response) => {
    const end = Number(new URLSearchParams(await text(request)).get('end'));
    aheadMs = ++requests === 1 ? 30_000 : 0;
    response.end(matrix({ metric: {}, values: 1000 * end > realNow() ? [] : [[end, '1']] }));
  });
  const times = [];
  for await (const { time } of new PrometheusSource({ url }).live({ cpu: 'x' }, { stepSeconds: 0.02 }))
    if (times.push(time) === 3) break;
  expect(times[1]).toBeGreaterThan(times[0]);
  expect(times[2] - times[0]).toBeLessThan(29_000);
});

test('an abort ends live sampling in the middle of its history', async () => {
  const values = [1, 2, 3].map((seconds) => [seconds, '1']);
  const url = await serve((_, response) => response.end(matrix({ metric: {}, values })));
  const controller = new AbortController();
  const options = { stepSeconds: 1, since: Date.now() - 60_000, signal: controller.signal };
  const samples = new PrometheusSource({ url }).live({ cpu: 'x' }, options);
  await samples.next();
  controller.abort('enough');
  expect(await failureOf(samples.next())).toBe('enough');
});

test('a silent server ends in the timeout or the abort', async () => {
  const url = await serve(() => undefined);
  const hasty = new PrometheusSource({ url, timeoutSeconds: 0.05 });
  expect(await failureOf(hasty.history({ cpu: 'x' }, RANGE))).toMatchObject({ code: 'TIMEOUT' });
  const signal = AbortSignal.timeout(50);
  expect(await failureOf(new PrometheusSource({ url }).history({ cpu: 'x' }, { ...RANGE, signal }))).toBe(
    signal.reason,
  );
});

test('no query, or a start in seconds, is refused', async () => {
  const source = new PrometheusSource({ url: await serve(() => undefined) });
  await expect(source.history({}, RANGE)).rejects.toThrow(/PromQL for any of/);
  await expect(source.history({ cpu: 'x' }, { since: Date.now() / 1000, stepSeconds: 15 })).rejects.toThrow(
    /milliseconds/,
  );
});

test('a signal that is no AbortSignal is named', async () => {
  const source = new PrometheusSource({ url: await serve(() => undefined) });
  const options = { ...RANGE, since: Date.now(), until: undefined, signal: new AbortController() };
  await expect(source.history({ cpu: 'x' }, options)).rejects.toThrow(/signal must be an AbortSignal/);
  await expect(source.live({ cpu: 'x' }, options).next()).rejects.toThrow(/signal must be an AbortSignal/);
});
