import { invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';

/** Where a PostgreSQL store is. */
export interface Target {
  /** The address without its password and parameters. */
  name: string;
  /** The server, database and schema, wherever they were given. It holds no password. */
  identity: string;
  /** For the driver alone. */
  connectionString: string;
  schema: string;
}

/** The server cuts longer identifiers short, and two stores would then be one. */
const LONGEST_SCHEMA_BYTES = 63;
/** A comma among the hosts, which come after the last `@`, or in the `host` parameter. */
const SEVERAL_HOSTS = /^[^/]+\/\/([^/?#]*@)?[^/?#@]*,[^/?#@]*([/?][^@]*)?$|[?&]host=[^&]*,/;

export function parseTarget(address: string): Target {
  // An address of a Unix socket may have a user and no host, which `URL` refuses.
  const hostless = /^[^/]+\/\/[^/?#]*@\//.test(address);
  if (SEVERAL_HOSTS.test(address)) {
    const advice = 'Give one name that leads to the primary, as a DNS record or a proxy does';
    throw new ForerunError(
      'UNSUPPORTED',
      `The store address names several hosts, and pg takes one. ${advice}`,
    );
  }
  const url = parseUrl(hostless ? address.replace('@/', '@host/') : address);
  const chosen = url.searchParams.get('schema');
  const schema = chosen ?? 'forerun';
  if (schema === '' || schema.includes('\0') || Buffer.byteLength(schema) > LONGEST_SCHEMA_BYTES)
    throw invalid('The schema in the store address', `1 to ${LONGEST_SCHEMA_BYTES} bytes of text`, schema);
  const user = url.username && `${url.username}@`;
  const place = `${url.protocol}//${user}${hostless ? '' : url.host}${url.pathname}`;
  const setting = (name: string, inAddress: string): string | undefined =>
    url.searchParams.get(name) || inAddress || process.env[`PG${name.toUpperCase()}`];
  const server = `${setting('host', hostless ? '' : url.hostname) ?? 'localhost'}:${setting('port', url.port) ?? 5432}`;
  const database = setting('database', url.pathname.slice(1)) ?? setting('user', url.username) ?? '';
  const identity = `postgres://${server}/${database}?schema=${schema}`;
  return {
    identity,
    name: chosen === null ? place : `${place}?schema=${schema}`,
    connectionString: address,
    schema,
  };
}

/** An unescaped `/`, `?` or `#` in a password turns its parts into a port or a path, which errors would show. */
function parseUrl(address: string): URL {
  if (URL.canParse(address)) {
    const url = new URL(address);
    const afterHost = url.pathname === '' ? url.search : url.pathname;
    const rest = `${afterHost}${[...url.searchParams.keys()].join()}`;
    if (!rest.includes('@') && !address.includes('#')) return url;
  }
  throw new ForerunError(
    'INVALID_ARGUMENT',
    'The store address must look like postgres://user:password@host:5432/database, with any of ' +
      '/ ? # @ % in the password percent-encoded',
  );
}
