import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A TCP relay to a local port. While `silent` it passes nothing on; `loseAnswerTo` cuts one exchange short. */
export async function startRelay(port) {
  const sockets = [];
  const relay = { port: 0, silent: false, loseAnswerTo: undefined };
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const upstream = connect(port, '127.0.0.1');
    let doomed = false;
    for (const socket of [client, upstream]) sockets.push(socket.on('error', () => undefined));
    client.on('data', (data) => {
      if (relay.loseAnswerTo && data.includes(relay.loseAnswerTo))
        [doomed, relay.loseAnswerTo] = [true, undefined];
      if (!relay.silent) upstream.write(data);
    });
    upstream.on('data', (data) => (doomed ? client.destroy() : relay.silent || client.write(data)));
    upstream.on('close', () => relay.silent || client.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  relay.port = server.address().port;
  return relay;
}
