import type { Agent } from 'node:http';
import { checkName, checkPositive, checkText } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions, orDefault } from '../../core/options.js';
import { fields, oneOf, optional } from '../../core/shapes.js';
import { untilAborted } from '../../core/time.js';
import {
  type Call,
  checkAgent,
  checkBaseUrl,
  checkSecret,
  type Reply,
  Service,
  unfit,
} from '../http/client.js';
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
  /** With the token. */
  nova: Service;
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

export const KEYSTONE_CHECKS = {
  authUrl: checkBaseUrl,
  credential: authOf,
  region: optional(checkName),
  interface: orDefault(oneOf(['public', 'internal', 'admin']), 'public'),
  computeUrl: optional(checkBaseUrl),
  agent: optional(checkAgent),
  timeoutSeconds: orDefault(checkPositive, 30),
};

type Settings = { [Key in keyof typeof KEYSTONE_CHECKS]: ReturnType<(typeof KEYSTONE_CHECKS)[Key]> };

/** Calls Nova with a Keystone token, which it renews ahead of expiry and when it is rejected. */
export class NovaSession {
  #login?: Login;
  #loggingIn?: Promise<Login>;

  constructor(private readonly settings: Settings) {}

  async send(path: string, call: Call = {}): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      const login = await untilAborted(this.#current(), call.signal);
      const reply = await login.nova.send(path, call);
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
    const { authUrl, credential: auth, computeUrl, agent, timeoutSeconds } = this.settings;
    const keystone = new Service('Keystone', authUrl, timeoutSeconds, () => ({ agent }));
    const path = authUrl.pathname.endsWith('/v3/') ? 'auth/tokens' : 'v3/auth/tokens';
    const reply = await keystone.send(path, { body: { auth } });
    const { issued_at: issued, expires_at: expires, catalog = [] } = reply.json(TOKEN).token;
    const token = reply.headers['x-subject-token'];
    if (typeof token !== 'string') throw new ForerunError('REMOTE_FAILED', 'Keystone sent no token');
    // By Keystone's clock alone, which may differ from ours.
    const lifeMs = Date.parse(expires) - (issued ? Date.parse(issued) : Date.now());
    const endpoints = catalog.flatMap(({ type, endpoints }) => (type === 'compute' ? endpoints : []));
    const url = computeUrl ?? this.#choose(endpoints);
    const headers = { 'x-auth-token': token, 'openstack-api-version': `compute ${MICROVERSION}` };
    const nova = new Service('Nova', url, timeoutSeconds, () => ({ agent, headers }));
    return { nova, renewAt: start + RENEW_AFTER * lifeMs };
  }

  #choose(endpoints: ReturnType<typeof ENDPOINT>[]): URL {
    const { interface: wanted, region: named } = this.settings;
    const offered = endpoints.filter((endpoint) => endpoint.interface === wanted);
    const fitting = offered.filter(({ region }) => named === undefined || region === named);
    if (fitting.length === 1) return checkBaseUrl("The catalog's address of Nova", fitting[0]!.url);
    const regions = offered.map(({ region }) => region).join(', ') || 'none';
    const found = `${fitting.length} ${wanted} compute endpoints that fit (regions: ${regions})`;
    throw new ForerunError(
      'NOT_FOUND',
      `Keystone's catalog has ${found}. Set region, interface or computeUrl`,
    );
  }
}

/** The credential as Keystone takes it. */
function authOf(name: string, given: unknown): object {
  if (typeof given !== 'object' || given === null)
    throw unfit(name, '{ id, secret } or { username, password, project }');
  const credential = given as ApplicationCredential | PasswordCredential;
  if ('secret' in credential) {
    checkOptions(name, credential, ['id', 'secret']);
    const id = checkName('credential.id', credential.id);
    const secret = checkSecret('credential.secret', credential.secret);
    return { identity: { methods: ['application_credential'], application_credential: { id, secret } } };
  }
  checkOptions(name, credential, ['username', 'password', 'project', 'userDomain', 'projectDomain']);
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
