import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants as files } from 'node:fs';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { getSystemErrorName } from 'node:util';
import { prebuildPath } from '../../system/prebuild.js';
import { argumentBytes, environmentBytes } from './original-bytes.js';
import type { Exit, Order, Started } from './started.js';

const NUL = Buffer.of(0);

/** The supervisor for this system, if it was built and may be run. */
export function supervisorPath(): string | undefined {
  try {
    const path = prebuildPath('supervisor');
    accessSync(path, files.X_OK);
    return path;
  } catch {
    return undefined;
  }
}

/**
 * Starts a program under `native-probes/supervisor.c`. That answers with a line holding the PID, or minus an errno
 * value, and at the end with one holding the exit code, signal, seconds, CPU seconds and peak bytes.
 */
export async function startSupervised(supervisor: string, order: Order): Promise<Started> {
  const stdio: (Order['stdio'][number] | 'pipe')[] = [...order.stdio];
  const unused = stdio.indexOf('ignore', 3);
  const descriptor = unused < 0 ? stdio.length : unused;
  stdio[descriptor] = 'pipe';
  const child = spawn(supervisor, [String(descriptor)], { cwd: order.cwd, env: {}, stdio });
  await once(child, 'spawn');
  const channel = (child.stdio[descriptor] as Duplex).on('error', () => undefined).setEncoding('latin1');
  channel.write(encode(order));

  return new Promise((resolve, reject) => {
    let report = '';
    const exit = new Promise<Exit>((ended) => {
      child.on('close', (_, signal) => {
        const [, last] = report.split('\n');
        // Without a report the supervisor was killed, and as a rule the job with it.
        ended(last ? exitOf(last) : { signalNumber: constants.signals[signal ?? 'SIGKILL'] });
        reject(new Error(`its supervisor ended early${signal ? ` by ${signal}` : ''}`));
      });
    });
    channel.on('data', (text: string) => {
      report += text;
      if (!report.includes('\n')) return;
      const pid = parseInt(report, 10);
      if (pid > 0) return resolve({ pid, exit });
      const code = getSystemErrorName(pid);
      reject(Object.assign(new Error(`spawn ${code}`), { code }));
    });
  });
}

/** Texts that each end in NUL: the two settings, then the arguments and the environment, each after its count. */
function encode({ command, env, inheritsEnv, openFiles = 0, ignoreHangup = false }: Order): Buffer {
  const number = (value: number): Buffer => Buffer.from(String(value));
  const counted = (texts: Buffer[]): Buffer[] => [number(texts.length), ...texts];
  const texts = [
    number(openFiles),
    number(Number(ignoreHangup)),
    ...counted(argumentBytes(command)),
    ...counted(environmentBytes(env, inheritsEnv)),
  ];
  return Buffer.concat(texts.flatMap((text) => [text, NUL]));
}

function exitOf(line: string): Exit {
  const [exitCode, signalNumber, seconds, cpuSeconds, peakMemory] = line.split(' ').map(Number);
  return {
    ...(signalNumber ? { signalNumber } : { exitCode }),
    seconds: seconds! > 0 ? seconds : undefined,
    usage: { peakMemory: peakMemory || undefined, cpuSeconds },
  };
}
