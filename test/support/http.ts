import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** Serves `handler` on loopback until the current test ends, and gives its address. */
export async function serve(handler, port = 0) {
  const server = createServer(handler).listen(port, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** The status and JSON of an answer. With a body it is a POST. */
export async function ask(url, body, headers = {}) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const response = await fetch(url, { method: body === undefined ? 'GET' : 'POST', body: text, headers });
  return { status: response.status, json: await response.json() };
}

/** The error that `promise` rejects with. */
export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('It did not fail')),
    (error) => error,
  );
}
