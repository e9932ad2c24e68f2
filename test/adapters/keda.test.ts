import { expect, test } from 'vitest';
import { kedaHandler } from '../../src/adapters/keda/index.js';
import { ask, serve } from '../support/http.js';

test('advice is served whole, zero included', async () => {
  const advice = { replicas: 0, needed: 0, reason: 'nothing to do' };
  expect(await ask(await serve(kedaHandler(() => advice)))).toEqual({ status: 200, json: advice });
});

test.each([
  ['missing', () => undefined, 0],
  ['not a number', () => ({ replicas: NaN }), 1],
  ['negative', () => ({ replicas: -1 }), 1],
  ['failing', () => Promise.reject(new Error('redis://:hunter2@cache is down')), 1],
  ['late', () => new Promise(() => undefined), 1],
])('advice that is %s is a 503, never a number', async (_, advise, count) => {
  const warnings = [];
  const handler = kedaHandler(advise, {
    timeoutSeconds: 0.1,
    onWarning: (warning) => warnings.push(warning),
  });
  expect(await ask(await serve(handler))).toEqual({
    status: 503,
    json: { error: expect.stringMatching(/^There is no a/) },
  });
  expect(warnings).toHaveLength(count);
});
