import { freePort, serverFolder, startServer } from './process.js';

export async function startRedis() {
  const [folder, port] = [serverFolder('redis'), await freePort()];
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder.path, '--save', ''];
  const stop = await startServer('redis-server', args, async (log) =>
    log.includes('Ready to accept connections'),
  );
  return { url: `redis://127.0.0.1:${port}`, stop: () => stop().then(folder.remove) };
}
