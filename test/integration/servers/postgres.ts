import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { findProgram, freePort, serverFolder, startServer } from './process.js';

export const PASSWORD = 'correct-horse';

/** PostgreSQL refuses to run as root. */
async function unprivileged() {
  if (process.getuid() !== 0) return {};
  const idOf = async (flag) => Number((await execa('id', [flag, 'nobody'])).stdout);
  return { uid: await idOf('-u'), gid: await idOf('-g') };
}

/** With `standbyOf`, the address of another server, it follows that one until it is promoted. */
export async function startPostgres({ standbyOf } = {}) {
  const folder = serverFolder('postgres');
  const [data, passwordFile] = [join(folder.path, 'data'), join(folder.path, 'password')];
  const user = { ...(await unprivileged()), cwd: folder.path };
  if (user.uid) chownSync(folder.path, user.uid, user.gid);
  writeFileSync(passwordFile, PASSWORD, { mode: 0o644 });
  const layout = ['-D', data, '-U', 'forerun', '-E', 'UTF8', '--locale=C', '--no-sync'];
  if (standbyOf)
    await execa(
      findProgram('pg_basebackup'),
      ['-D', data, '-d', standbyOf, '-R', '-c', 'fast', '--no-sync'],
      user,
    );
  else await execa(findProgram('initdb'), [...layout, '-A', 'scram-sha-256', '--pwfile', passwordFile], user);

  const port = await freePort();
  const address = `postgres://forerun:${PASSWORD}@127.0.0.1:${port}/postgres`;
  async function connect() {
    const client = new pg.Client(address).on('error', () => undefined);
    await client.connect();
    return client;
  }
  async function sql(text) {
    const client = await connect();
    return client.query(text).finally(() => client.end());
  }
  const args = ['-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', ''];
  const start = () => startServer('postgres', args, () => sql('SELECT 1'), user);
  let stop = await start();
  let stores = 0;
  return {
    port,
    address,
    connect,
    sql,
    newAddress: () => `${address}?schema=store_${++stores}`,
    /** Offers TLS from now on, with a self-signed certificate. */
    async useTls() {
      const files = ['-keyout', join(data, 'server.key'), '-out', join(data, 'server.crt')];
      const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];
      await execa(findProgram('openssl'), ['req', '-x509', '-subj', '/CN=db', ...key, ...files], user);
      await sql('ALTER SYSTEM SET ssl = on');
      await sql('SELECT pg_reload_conf()');
    },
    /** An immediate shutdown: no checkpoint, so the next start recovers from the log. */
    crash: () => stop('SIGQUIT'),
    /** A fast shutdown, as for an upgrade. */
    shutDown: () => stop('SIGINT'),
    start: async () => void (stop = await start()),
    stop: () => stop('SIGQUIT').then(folder.remove),
  };
}

/** PgBouncer in transaction mode, with two sessions on the server at `serverPort`. */
export async function startPgBouncer(serverPort) {
  const [folder, port, user] = [serverFolder('pgbouncer'), await freePort(), await unprivileged()];
  if (user.uid) chownSync(folder.path, user.uid, user.gid);
  const settings = `
[databases]
postgres = host=127.0.0.1 port=${serverPort}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_login_retry = 0.2
`;
  writeFileSync(join(folder.path, 'pgbouncer.ini'), settings, { mode: 0o644 });
  writeFileSync(join(folder.path, 'users'), `"forerun" "${PASSWORD}"\n`, { mode: 0o644 });
  const isReady = async (log) => log.includes('process up');
  const stop = await startServer('pgbouncer', ['pgbouncer.ini'], isReady, { ...user, cwd: folder.path });
  return { port, stop: () => stop().then(folder.remove) };
}
