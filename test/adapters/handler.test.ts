import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { jsonHandler } from '../../src/adapters/http/handler.js';
import { ask, serve } from '../support/http.js';

const echo = (options = {}) =>
  jsonHandler(options, { method: 'POST', maxBodyBytes: 100, answer: ({ body }) => body });
const basic = (pair) => `Basic ${Buffer.from(pair).toString('base64')}`;

test.each([
  ['Bearer se:cret', 200],
  ['bearer se:cret', 200],
  [basic('scheduler:se:cret'), 200],
  ['Bearer se:cre', 401],
  ['se:cret', 401],
  [basic('se:cret'), 401],
  ['', 401],
])('authorization %j is answered with %i', async (authorization, status) => {
  expect(await ask(await serve(echo({ token: 'se:cret' })), {}, { authorization })).toMatchObject({ status });
});

test('an empty token, as from an empty variable, is refused rather than taken for none', () => {
  expect(() => echo({ token: '' })).toThrow(/token must be/);
});

test('malformed requests get a 4xx, and the next one is served', async () => {
  const url = await serve(echo());
  expect(await ask(url)).toMatchObject({ status: 405 });
  expect(await ask(url, '{"a":')).toMatchObject({ status: 400 });
  expect(await ask(url, '')).toMatchObject({ status: 400 });
  expect(await ask(url, ['x'.repeat(1e6)])).toMatchObject({ status: 413 });
  const body = Readable.from(Array(50).fill('0'.repeat(1000)));
  expect(await fetch(url, { method: 'POST', body, duplex: 'half' })).toMatchObject({ status: 413 });
  expect(await ask(url, ['é'])).toEqual({ status: 200, json: ['é'] });
});

test('a body that a framework has parsed already is used', async () => {
  const url = await serve(async (request, response) =>
    echo()(Object.assign(request, { body: await json(request) }), response),
  );
  expect(await ask(url, { a: 1 })).toEqual({ status: 200, json: { a: 1 } });
});
