import * as http from 'node:http';
import * as https from 'node:https';
import { type Check, checkObject } from '../../core/checks.js';
import { attempt, codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { withTimeout } from '../../core/time.js';
import { checkForeign } from './foreign-json.js';

export interface Call {
  /** Sent with POST: as a form if it is one, and otherwise as JSON. */
  body?: unknown;
  method?: 'DELETE';
  signal?: AbortSignal;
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

export const checkAgent = checkObject as Check<http.Agent>;

export function checkSecret(name: string, value: unknown): string {
  if (typeof value === 'string' && /^[^\0\r\n]+$/.test(value)) return value;
  throw unfit(name, 'one line of text, not empty and with no line break');
}

/** An outside system that speaks JSON. Redirects are not followed, so credentials go to one host only. */
export class Service {
  constructor(
    /** For errors. */
    readonly name: string,
    /** What paths are resolved against. */
    private readonly base: URL,
    /** For a whole exchange, the reading of the answer included. */
    readonly timeoutSeconds: number,
    /** Gives the agent and credentials for each request. That counts towards the timeout. */
    private readonly transport: () => https.RequestOptions | Promise<https.RequestOptions>,
  ) {}

  /** Resolves whatever the status. */
  send(path: string, call: Call): Promise<Reply> {
    return this.exchange(path, call, (response) => this.readReply(response));
  }

  /** Sends a request and has `read` take the answer. */
  exchange<T>(
    path: string,
    call: Call,
    read: (response: http.IncomingMessage) => Promise<T>,
    seconds = this.timeoutSeconds,
  ): Promise<T> {
    const url = new URL(path, this.base);
    const where = `${this.name} at ${url.origin}`;
    const work = async (signal: AbortSignal): Promise<T> => {
      try {
        return await read(await this.#respond(url, call, signal));
      } catch (cause) {
        signal.throwIfAborted();
        if (cause instanceof ForerunError) throw cause;
        const why = messageOf(cause) || codeOf(cause);
        throw new ForerunError('REMOTE_FAILED', `${where} cannot be reached (${why})`, { cause });
      }
    };
    const tooSlow = (): Error => new ForerunError('TIMEOUT', `${where} did not answer within ${seconds} s`);
    return withTimeout(seconds, tooSlow, work, call.signal);
  }

  async readReply(response: http.IncomingMessage): Promise<Reply> {
    let text = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      if ((text += chunk).length > LONGEST_REPLY)
        throw new ForerunError('LIMIT_EXCEEDED', `${this.name} sent too large an answer`);
    }
    return new Reply(this.name, response.statusCode!, response.headers, text);
  }

  async #respond(url: URL, call: Call, signal: AbortSignal): Promise<http.IncomingMessage> {
    const { body, method = body ? 'POST' : 'GET' } = call;
    const transport = await this.transport();
    const isForm = body instanceof URLSearchParams;
    const headers: Record<string, string> = { accept: 'application/json', ...(transport.headers as object) };
    if (body) headers['content-type'] = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
    const { request } = url.protocol === 'https:' ? https : http;
    return new Promise((resolve, reject) => {
      request(url, { ...transport, method, headers, signal }, resolve)
        .on('error', reject)
        .end(isForm ? body.toString() : JSON.stringify(body));
    });
  }
}

export class Reply {
  constructor(
    private readonly service: string,
    readonly status: number,
    readonly headers: http.IncomingHttpHeaders,
    readonly text: string,
  ) {}

  get succeeded(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** A sentence with the status and the reason, wherever Kubernetes, Prometheus or OpenStack put it. */
  describe(verb = 'answered'): string {
    const json = Object(this.#parsed()) as Record<string, unknown>;
    const inner = Object(Object.values(json)[0]) as Record<string, unknown>;
    const reason = [json.message, json.error, inner.message].find((value) => typeof value === 'string');
    const quote = (reason ?? this.text).replace(/\s+/g, ' ').trim().slice(0, LONGEST_QUOTE);
    return `${this.service} ${verb} ${this.status}${quote && `: ${quote}`}`;
  }

  /** The JSON of a successful reply, if it has the shape that the service documents. */
  json<T>(check: Check<T>): T {
    if (!this.succeeded) throw new ForerunError('REMOTE_FAILED', this.describe());
    const malformed = (place = 'its body'): Error =>
      new ForerunError('REMOTE_FAILED', `The answer of ${this.service} is not as expected in ${place}`);
    return checkForeign(check, this.#parsed(), malformed);
  }

  #parsed(): unknown {
    return attempt((): unknown => JSON.parse(this.text));
  }
}
