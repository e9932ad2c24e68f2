import type { Agent } from 'node:http';
import { checkName, checkObject, checkOneOf, checkPositive, checkText } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { fields, optional } from '../../core/shapes.js';
import { untilAborted } from '../../core/time.js';
import { type Call, checkBaseUrl, checkSecret, jsonOf, type Reply, send } from '../http/client.js';
import { items, nullish } from '../http/foreign-json.js';

/** `OS_APPLICATION_CREDENTIAL_ID` and `OS_APPLICATION_CREDENTIAL_SECRET`. */
export interface ApplicationCredential {
  id: string;
  secret: string;
}

/** A user, and the project on which it may migrate servers. Domains are names, and default to `Default`. */
export interface PasswordCredential {
  username: string;
  password: string;
  project: string;
  userDomain?: string;
  projectDomain?: string;
}

/** How to log in and find Nova. */
export interface KeystoneOptions {
  /** Keystone's address, with or without `/v3`. */
  authUrl: string;
  credential: ApplicationCredential | PasswordCredential;
  /** Needed when the catalog has Nova in several. */
  region?: string;
  /** Which of the catalog's endpoints to use. Default `public`. */
  interface?: 'public' | 'internal' | 'admin';
  /** Nova's address, in place of the catalog's. */
  computeUrl?: string;
  /** For a private certificate authority or a proxy. */
  agent?: Agent;
  /** For each request. Default 30. */
  timeoutSeconds?: number;
}

interface Login {
  token: string;
  computeUrl: URL;
  /** On the clock of `performance.now`. */
  renewAt: number;
}

/** Rocky (2018): the first in which a migration can be aborted while it is still queued. */
const MICROVERSION = '2.65';
/** Of a token's life. */
const RENEW_AFTER = 0.8;

const ENDPOINT = fields({ interface: checkText, region: nullish(checkText), url: checkText });
const TOKEN = fields({
  token: fields({
    issued_at: optional(checkText),
    expires_at: checkText,
    catalog: optional(items(fields({ type: checkText, endpoints: items(ENDPOINT) }))),
  }),
});

/** Calls Nova with a Keystone token, which it renews ahead of expiry and when it is rejected. */
export class NovaSession {
  readonly #tokensUrl: URL;
  readonly #auth: object;
  readonly #region?: string;
  readonly #interface: string;
  readonly #computeUrl?: URL;
  readonly #common: Pick<Call, 'timeoutSeconds' | 'transport'>;
  #login?: Login;
  #loggingIn?: Promise<Login>;

  constructor(options: KeystoneOptions) {
    const { authUrl, credential, region, computeUrl, agent, timeoutSeconds = 30 } = options;
    const base = checkBaseUrl('authUrl', authUrl);
    this.#tokensUrl = new URL(base.pathname.endsWith('/v3/') ? 'auth/tokens' : 'v3/auth/tokens', base);
    this.#auth = authOf(credential);
    this.#region = region === undefined ? undefined : checkName('region', region);
    this.#interface = checkOneOf('interface', options.interface ?? 'public', ['public', 'internal', 'admin']);
    this.#computeUrl = computeUrl === undefined ? undefined : checkBaseUrl('computeUrl', computeUrl);
    if (agent !== undefined) checkObject('agent', agent);
    this.#common = {
      timeoutSeconds: checkPositive('timeoutSeconds', timeoutSeconds),
      transport: () => ({ agent }),
    };
  }

  async call(method: string, path: string, signal?: AbortSignal, body?: unknown): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      const login = await untilAborted(this.#current(), signal);
      const headers = { 'x-auth-token': login.token, 'openstack-api-version': `compute ${MICROVERSION}` };
      const url = new URL(path, login.computeUrl);
      const reply = await send({ ...this.#common, service: 'Nova', url, method, headers, body, signal });
      // A 401 comes before Nova has looked at the request, so even an action can be sent again.
      if (reply.status !== 401 || attempt === 2) return reply;
      if (this.#login === login) this.#login = undefined;
    }
  }

  async #current(): Promise<Login> {
    if (this.#login && performance.now() < this.#login.renewAt) return this.#login;
    this.#loggingIn ??= this.#logIn().finally(() => (this.#loggingIn = undefined));
    return (this.#login = await this.#loggingIn);
  }

  async #logIn(): Promise<Login> {
    const start = performance.now();
    const body = { auth: this.#auth };
    const reply = await send({
      ...this.#common,
      service: 'Keystone',
      url: this.#tokensUrl,
      method: 'POST',
      body,
    });
    const { issued_at: issued, expires_at: expires, catalog = [] } = jsonOf('Keystone', reply, TOKEN).token;
    const token = reply.headers['x-subject-token'];
    if (typeof token !== 'string') throw new ForerunError('REMOTE_FAILED', 'Keystone sent no token');
    // By Keystone's clock alone, which may differ from ours.
    const lifeMs = Date.parse(expires) - (issued ? Date.parse(issued) : Date.now());
    const endpoints = catalog.flatMap(({ type, endpoints }) => (type === 'compute' ? endpoints : []));
    return {
      token,
      computeUrl: this.#computeUrl ?? this.#choose(endpoints),
      renewAt: start + RENEW_AFTER * lifeMs,
    };
  }

  #choose(endpoints: ReturnType<typeof ENDPOINT>[]): URL {
    const offered = endpoints.filter((endpoint) => endpoint.interface === this.#interface);
    const fitting = offered.filter(({ region }) => this.#region === undefined || region === this.#region);
    if (fitting.length === 1) return checkBaseUrl("The catalog's address of Nova", fitting[0]!.url);
    const regions = offered.map(({ region }) => region).join(', ') || 'none';
    throw new ForerunError(
      'NOT_FOUND',
      `Keystone's catalog has ${fitting.length} ${this.#interface} compute endpoints that fit (regions: ${regions}). ` +
        'Set region, interface or computeUrl',
    );
  }
}

function authOf(credential: ApplicationCredential | PasswordCredential): object {
  if (typeof credential !== 'object' || credential === null)
    throw new ForerunError(
      'INVALID_ARGUMENT',
      'credential must be { id, secret } or { username, password, project }',
    );
  if ('secret' in credential) {
    const id = checkName('credential.id', credential.id);
    const secret = checkSecret('credential.secret', credential.secret);
    return { identity: { methods: ['application_credential'], application_credential: { id, secret } } };
  }
  const { username, password, project, userDomain = 'Default', projectDomain = 'Default' } = credential;
  const user = {
    name: checkName('credential.username', username),
    domain: { name: checkName('credential.userDomain', userDomain) },
    password: checkSecret('credential.password', password),
  };
  const domain = { name: checkName('credential.projectDomain', projectDomain) };
  return {
    identity: { methods: ['password'], password: { user } },
    scope: { project: { name: checkName('credential.project', project), domain } },
  };
}
