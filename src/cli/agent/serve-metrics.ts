import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { InvalidArgumentError } from 'commander';
import { ForerunError, messageOf } from '../../core/errors.js';

export interface ListenAddress {
  host: string;
  port: number;
}

/** `PORT`, which listens on loopback alone, `ADDRESS:PORT` or `[IPV6]:PORT`. */
export function listenArgument(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([^:]+)):)?(\d{1,5})$/.exec(text) ?? [];
  if (Number(port) <= 65_535) return { host: bracketed ?? plain ?? '127.0.0.1', port: Number(port) };
  throw new InvalidArgumentError('Expected a port, or ADDRESS:PORT.');
}

/** Answers `GET /metrics` with the text that `metrics` gives. */
export async function serveMetrics({ host, port }: ListenAddress, metrics: () => string): Promise<Server> {
  const server = createServer(({ method, url }, response) => {
    if (method !== 'GET' || url?.split('?')[0] !== '/metrics') response.writeHead(404).end();
    else
      response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(metrics());
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new ForerunError('UNSUPPORTED', `cannot serve metrics: ${messageOf(error)}`, { cause: error });
  }
  return server;
}
