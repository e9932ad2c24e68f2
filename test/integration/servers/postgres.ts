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

export async function startPostgres() {
  const folder = serverFolder('postgres');
  const [data, passwordFile] = [join(folder.path, 'data'), join(folder.path, 'password')];
  const user = { ...(await unprivileged()), cwd: folder.path };
  if (user.uid) chownSync(folder.path, user.uid, user.gid);
  writeFileSync(passwordFile, PASSWORD, { mode: 0o644 });
  const layout = ['-D', data, '-U', 'forerun', '-E', 'UTF8', '--locale=C', '--no-sync'];
  await execa(findProgram('initdb'), [...layout, '-A', 'scram-sha-256', '--pwfile', passwordFile], user);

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
    /** An immediate shutdown: no checkpoint, so the next start recovers from the log. */
    crash: () => stop('SIGQUIT'),
    /** A fast shutdown, as for an upgrade. */
    shutDown: () => stop('SIGINT'),
    start: async () => void (stop = await start()),
    stop: () => stop('SIGQUIT').then(folder.remove),
  };
}
