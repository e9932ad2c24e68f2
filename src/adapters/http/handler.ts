import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkInteger, checkPositive } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { withTimeout } from '../../core/time.js';
import { readJson, Rejection } from './body.js';
import { checkSecret } from './client.js';

export { Rejection };

/** Answers a request of `node:http` or Express. It never rejects. */
export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** Settings that every handler takes. */
export interface HandlerOptions {
  /** If set, callers must send it as a bearer token, or as the password of basic authentication. */
  token?: string;
  /**
   * A larger request is answered with 413, and so is JSON with far more values than a real request of this size.
   * Default 32 MiB for the extender and 1 KiB for KEDA.
   */
  maxBodyBytes?: number;
  /** A request that takes longer is answered with 503. Default 2.5, inside the time that callers allow. */
  timeoutSeconds?: number;
  /** Hears of failures, whose details callers are not told. By default they go to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

export const HANDLER_OPTIONS = ['token', 'maxBodyBytes', 'timeoutSeconds', 'onWarning'] as const;

const JSON_HEADERS = { 'content-type': 'application/json', 'cache-control': 'no-store' };

interface Route {
  method: 'GET' | 'POST';
  maxBodyBytes: number;
  /** Gives the JSON of a 200, or throws a {@link Rejection}. */
  answer(request: { path: string; body: unknown; signal: AbortSignal }): unknown;
}

export function jsonHandler(options: HandlerOptions, route: Route): Handler {
  const { token, maxBodyBytes = route.maxBodyBytes, timeoutSeconds = 2.5 } = options;
  const expected = token === undefined ? undefined : digest(checkSecret('token', token));
  checkInteger('maxBodyBytes', maxBodyBytes, 0);
  checkPositive('timeoutSeconds', timeoutSeconds);
  const notices = new Notices(options.onWarning);
  const tooSlow = (): Error => new ForerunError('TIMEOUT', `There was no answer within ${timeoutSeconds} s`);

  async function answer(request: IncomingMessage, signal: AbortSignal): Promise<string> {
    if (expected && !timingSafeEqual(expected, digest(tokenOf(request))))
      throw new Rejection(401, 'A valid token is required', { 'www-authenticate': 'Bearer' });
    if (request.method !== route.method)
      throw new Rejection(405, `Use ${route.method}`, { allow: route.method });
    if (Number(request.headers['content-length']) > maxBodyBytes)
      throw new Rejection(413, `The body is larger than ${maxBodyBytes} bytes`);
    const body = route.method === 'POST' ? await readJson(request, maxBodyBytes) : undefined;
    return JSON.stringify(await route.answer({ path: request.url!.split('?')[0]!, body, signal }));
  }

  return async (request, response) => {
    try {
      send(response, 200, await withTimeout(timeoutSeconds, tooSlow, (signal) => answer(request, signal)));
    } catch (error) {
      if (!(error instanceof Rejection))
        notices.warn(error, 'a request was answered with 503', 'REMOTE_FAILED');
      const { status, message, headers } =
        error instanceof Rejection ? error : new Rejection(503, 'There is no answer just now');
      send(response, status, JSON.stringify({ error: message }), headers);
    }
  };
}

function send(response: ServerResponse, status: number, json: string, headers = {}): void {
  if (response.headersSent) return;
  const length = Buffer.byteLength(json);
  response.writeHead(status, { ...JSON_HEADERS, 'content-length': length, ...headers }).end(json);
}

/** Of equal length, so that comparing takes the same time whatever was sent. */
function digest(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

/** kube-scheduler cannot send a bearer token, but does send the password in an extender's address. */
function tokenOf({ headers }: IncomingMessage): string {
  const [, scheme = '', value = ''] = /^(bearer|basic) +(.*)$/i.exec(headers.authorization ?? '') ?? [];
  if (scheme.toLowerCase() !== 'basic') return value;
  const pair = Buffer.from(value, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}
