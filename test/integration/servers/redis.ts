import { freePort, serverFolder, startServer } from './process.js';

export async function startRedis() {
  const [folder, port] = [serverFolder('redis'), await freePort()];
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder.path, '--save', ''];
  const stop = await startServer('redis-server', args, async (log) =>
    log.includes('Ready to accept connections'),
  );
  // BullMQ gets `connection`: early releases of version 5 ignore `url` in favour of Redis's usual port.
  const connection = { host: '127.0.0.1', port };
  return { url: `redis://127.0.0.1:${port}`, connection, stop: () => stop().then(folder.remove) };
}
