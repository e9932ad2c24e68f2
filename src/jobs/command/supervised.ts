import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { getSystemErrorName } from 'node:util';
import { prebuildPath } from '../../system/package-file.js';
import { argumentBytes, environmentBytes } from './original-bytes.js';
import type { Exit, Order, Sample, Standby, Started } from './started.js';

let supervisor: string | undefined;

/**
 * Starts a program under `native-probes/supervisor.c`. Undefined if that is missing or cannot be loaded, and so has
 * started nothing. It takes an order, and then requests of one byte each: `p` to pause, `r` to resume, `e` to end,
 * or the number of a signal to pass on. It answers in these lines:
 *
 *     ready
 *     started PID SEES_WHOLE_TREE             in place of the PID, minus an errno value
 *     sample JSON                             a `Sample`
 *     timeout
 *     end JSON                                an `Exit`
 *     free                                    from a standby that can take another order
 */
export async function startSupervised(order: Order): Promise<Started | undefined> {
  const encoded = encode(order);
  const { standby = {} } = order;
  if (!standby.free) Object.assign(standby, await spawnSupervisor(order));
  const { channel, pid: supervisorPid } = standby;
  const path = order.beforeStart?.(supervisorPid) ?? '';
  if (!channel) return undefined;
  standby.free = false;
  channel.removeAllListeners('data').removeAllListeners('close').write(`${path}\0`);
  channel.write(encoded);
  // A request that comes too late for its job would be read as the start of the next order.
  let asked = false;
  const ask = (request: string): void => {
    asked = true;
    channel.write(request);
  };
  const relay = (signal: NodeJS.Signals): void => ask(String.fromCharCode(constants.signals[signal]));
  const setPaused = (paused: boolean): void => ask(paused ? 'p' : 'r');

  return new Promise((resolve, reject) => {
    let ready = false;
    let latest: Sample = { seconds: 0 };
    let unfinished = '';
    const exit = new Promise<Exit>((ended) => {
      channel.on('data', (text: string) => {
        const lines = (unfinished + text).split('\n');
        unfinished = lines.pop()!;
        for (const line of lines) {
          const [kind, value = '', seesTree] = line.split(' ');
          const end = seesTree === '1' ? (): void => ask('e') : undefined;
          if (kind === 'ready') ready = true;
          else if (kind === 'free' && asked) channel.destroy();
          else if (kind === 'free') standby.free = true;
          else if (kind === 'timeout') order.onTimeout();
          else if (kind === 'end') ended(JSON.parse(value) as Exit);
          else if (kind === 'sample') order.report((latest = JSON.parse(value) as Sample));
          else if (Number(value) < 0) reject(systemError(Number(value)));
          else resolve({ pid: Number(value), supervisorPid, exit, relay, setPaused, end });
        }
      });
      channel.on('close', () => {
        standby.free = false;
        ended(latest);
        if (ready) reject(new Error('its supervisor was killed'));
        else resolve(undefined);
      });
    });
  });
}

async function spawnSupervisor(order: Order): Promise<Standby> {
  const stdio: (Order['stdio'][number] | 'pipe')[] = [...order.stdio];
  const unused = stdio.indexOf('ignore', 3);
  const descriptor = unused < 0 ? stdio.length : unused;
  stdio[descriptor] = 'pipe';
  try {
    supervisor ??= prebuildPath('supervisor');
    const args = [String(descriptor), ...(order.standby ? ['again'] : [])];
    const child = spawn(supervisor, args, { cwd: order.cwd, env: {}, stdio });
    await once(child, 'spawn');
    return {
      pid: child.pid,
      channel: (child.stdio[descriptor] as Duplex).on('error', () => undefined).setEncoding('latin1'),
    };
  } catch {
    return {};
  }
}

/** Texts that each end in NUL, after that of the path: the settings, then the arguments and the environment, counted. */
function encode(order: Order): string | Buffer {
  const { inherited = {}, timeoutSeconds, graceSeconds, leaveNothing } = order;
  const settings = [inherited.openFiles, inherited.ignoreHangup, timeoutSeconds, graceSeconds, leaveNothing];
  const lists = [argumentBytes(order.command), environmentBytes(order.env, order.inheritsEnv)];
  const texts = settings.map<string | Buffer>((each = 0) => String(Number(each)));
  const all = texts.concat(...lists.flatMap((list) => [String(list.length), list]));
  if (all.every((text) => typeof text === 'string')) return `${all.join('\0')}\0`;
  return Buffer.concat(all.flatMap((text) => [Buffer.from(text), Buffer.of(0)]));
}

function systemError(negativeErrno: number): Error {
  const code = getSystemErrorName(negativeErrno);
  return Object.assign(new Error(`spawn ${code}`), { code });
}
