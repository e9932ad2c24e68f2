import {
  type Agent,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request as plainRequest,
} from 'node:http';
import { request as secureRequest, type RequestOptions } from 'node:https';
import { type Check, checkObject } from '../../core/checks.js';
import { attempt, codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { withTimeout } from '../../core/time.js';
import { checkForeign } from './foreign-json.js';

export interface Call {
  /** The system's name, for errors. */
  service: string;
  url: URL;
  method?: string;
  headers?: Record<string, string>;
  /** Sent as a form if it is one, and otherwise as JSON. */
  body?: unknown;
  /** For the whole exchange, the reading of the answer included. */
  timeoutSeconds: number;
  signal?: AbortSignal;
  /** The agent and credentials. Getting them counts towards the timeout. */
  transport?: () => RequestOptions | Promise<RequestOptions>;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** Short of the longest string that Node can hold. */
const LONGEST_REPLY = 400 * 2 ** 20;
const LONGEST_QUOTE = 300;

/** An error like that of `invalid`, for a value that may hold a password and so is not shown. */
export function unfit(name: string, expected: string): ForerunError {
  return new ForerunError('INVALID_ARGUMENT', `${name} must be ${expected}`);
}

/** An `http` or `https` address that paths can be resolved against. */
export function checkBaseUrl(name: string, value: unknown): URL {
  const text = String(value);
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text))
    throw unfit(name, 'an address that starts with http:// or https://');
  const url = new URL(text);
  if (!url.pathname.endsWith('/')) url.pathname += '/';
  return url;
}

export function checkAgent(name: string, agent: unknown): Agent {
  return checkObject(name, agent as Agent);
}

export function checkSecret(name: string, value: unknown): string {
  if (typeof value === 'string' && /^[^\0\r\n]+$/.test(value)) return value;
  throw unfit(name, 'one line of text, not empty and with no line break');
}

/** Sends a request and has `read` take the answer. Redirects are not followed, so credentials go to one host only. */
export function exchange<T>(call: Call, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
  const { service, url, timeoutSeconds } = call;
  const where = `${service} at ${url.origin}`;
  const work = async (signal: AbortSignal): Promise<T> => {
    try {
      return await read(await respond(call, signal));
    } catch (cause) {
      signal.throwIfAborted();
      if (cause instanceof ForerunError) throw cause;
      const why = messageOf(cause) || codeOf(cause);
      throw new ForerunError('REMOTE_FAILED', `${where} cannot be reached (${why})`, { cause });
    }
  };
  const tooSlow = (): Error =>
    new ForerunError('TIMEOUT', `${where} did not answer within ${timeoutSeconds} s`);
  return withTimeout(timeoutSeconds, tooSlow, work, call.signal);
}

/** Resolves whatever the status. */
export function send(call: Call): Promise<Reply> {
  return exchange(call, (response) => readReply(call.service, response));
}

export async function readReply(service: string, response: IncomingMessage): Promise<Reply> {
  let text = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    if ((text += chunk).length > LONGEST_REPLY)
      throw new ForerunError('LIMIT_EXCEEDED', `${service} sent too large an answer`);
  }
  return { status: response.statusCode!, headers: response.headers, text };
}

async function respond(call: Call, signal: AbortSignal): Promise<IncomingMessage> {
  const { url, method = 'GET', body } = call;
  const transport = await call.transport?.();
  const isForm = body instanceof URLSearchParams;
  const type = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
  const headers = {
    accept: 'application/json',
    ...(body !== undefined && { 'content-type': type }),
    ...(transport?.headers as Record<string, string> | undefined),
    ...call.headers,
  };
  const request = url.protocol === 'https:' ? secureRequest : plainRequest;
  return new Promise((resolve, reject) => {
    request(url, { ...transport, method, headers, signal }, resolve)
      .on('error', reject)
      .end(isForm ? body.toString() : JSON.stringify(body));
  });
}

/** The JSON of a successful reply, if it has the shape that the service documents. */
export function jsonOf<T>(service: string, reply: Reply, check: Check<T>): T {
  if (!succeeded(reply)) throw new ForerunError('REMOTE_FAILED', `${service} answered ${describe(reply)}`);
  const malformed = (place = 'its body'): Error =>
    new ForerunError('REMOTE_FAILED', `The answer of ${service} is not as expected in ${place}`);
  return checkForeign(check, parsed(reply), malformed);
}

export function succeeded({ status }: Reply): boolean {
  return status >= 200 && status < 300;
}

/** The status and the reason, wherever Kubernetes, Prometheus or OpenStack put it. */
export function describe(reply: Reply): string {
  const json = Object(parsed(reply)) as Record<string, unknown>;
  const inner = Object(Object.values(json)[0]) as Record<string, unknown>;
  const reason =
    [json.message, json.error, inner.message].find((value) => typeof value === 'string') ?? reply.text;
  const quote = reason.replace(/\s+/g, ' ').trim().slice(0, LONGEST_QUOTE);
  return quote ? `${reply.status}: ${quote}` : String(reply.status);
}

function parsed({ text }: Reply): unknown {
  return attempt((): unknown => JSON.parse(text));
}
