import type { MessagePort } from 'node:worker_threads';
import type { Task, Timing } from './plan.js';

/** One thread's part in a task. */
export interface Order {
  task: Task;
  index: number;
  stop: Int32Array;
  /** The number of threads not yet ready, then a flag raised when all are. */
  gate: Int32Array;
  /** When the last thread became ready, in seconds of `process.hrtime`. */
  start: Float64Array;
}

declare const WebAssembly: { Memory: new (size: { initial: number }) => { buffer: ArrayBuffer } };

/**
 * The JS twin of `native-probes/kernels.c`. Workers are started from this function's text, so that no file can go
 * missing in a bundle. It must therefore use nothing but its arguments and globals, and its parts are methods:
 * bundlers that keep names wrap each named function in a helper of theirs.
 */
export function probeThread(port: MessagePort, fs: typeof import('node:fs'), tooSlow: string): void {
  const pageBytes = 4096;

  const thread = {
    now(): number {
      const time = process.hrtime();
      return time[0] + time[1] / 1e9;
    },

    countDown(count: number): number {
      let left = count | 0;
      while (left > 0) left = (left - 1) | 0;
      return left;
    },

    readWords(words: Int32Array, from: number, to: number, stride: number): number {
      let seen = 0;
      for (let index = from | 0; index < to; index = (index + stride) | 0) seen ^= words[index]!;
      return seen;
    },

    memoryKernel(order: Order): (count: number) => void {
      const words = new Int32Array(order.task.shareBytes / 4);
      const deadline = thread.now() + order.task.setupSeconds;
      for (let page = 0; page < words.byteLength / pageBytes; page++) {
        words[(page * pageBytes) / 4] = page + 1;
        if (page % 256 === 255 && (thread.now() > deadline || Atomics.load(order.stop, 0)))
          throw new Error(tooSlow);
      }
      const stride = order.task.strideBytes / 4;
      let offset = 0;
      return (count) => {
        while (count > 0) {
          const steps = Math.min(count, (words.length - offset) / stride);
          // Stored so that the reads cannot be optimised away.
          words[1] = thread.readWords(words, offset, offset + steps * stride, stride);
          offset = (offset + steps * stride) % words.length;
          count -= steps;
        }
      };
    },

    diskKernel(order: Order): (count: number) => void {
      // Direct reads need a buffer aligned to a page, which only WebAssembly memory is.
      const page = new Uint8Array(new WebAssembly.Memory({ initial: 1 }).buffer, 0, pageBytes);
      const task = order.task;
      let offset = 0;
      return (count) => {
        for (; count > 0; count--) {
          const got = fs.readSync(task.fd!, page, 0, pageBytes, order.index * task.shareBytes + offset);
          if (got !== pageBytes) throw new Error('a read came back short');
          offset = (offset + task.strideBytes) % task.shareBytes;
        }
      };
    },

    prepare(order: Order): (count: number) => void {
      if (order.task.kind === 'disk') return thread.diskKernel(order);
      const kernel = order.task.kind === 'cpu' ? thread.countDown.bind(thread) : thread.memoryKernel(order);
      // Gets the loop compiled before it is timed.
      for (let round = 0; round < 400; round++) kernel(2000);
      return kernel;
    },

    arrive(order: Order): void {
      if (Atomics.sub(order.gate, 0, 1) === 1) {
        order.start[0] = thread.now();
        Atomics.store(order.gate, 1, 1);
        Atomics.notify(order.gate, 1);
      }
      // Wakes now and then, in case another thread never arrives.
      while (Atomics.wait(order.gate, 1, 0, 50) === 'timed-out' && !Atomics.load(order.stop, 0));
    },

    carryOut(order: Order): Timing {
      let kernel;
      try {
        kernel = thread.prepare(order);
      } finally {
        thread.arrive(order);
      }
      const task = order.task;
      const timing = { seconds: 0, operations: 0 };
      do {
        const count = Math.min(task.chunk, task.operations - timing.operations);
        kernel(count);
        timing.operations += count;
        timing.seconds = thread.now() - order.start[0]!;
      } while (
        timing.operations < task.operations &&
        timing.seconds < task.limitSeconds &&
        !Atomics.load(order.stop, 0)
      );
      return timing;
    },
  };

  // An error ends the worker, and so reaches the one that started it.
  port.on('message', (order: Order) => port.postMessage(thread.carryOut(order)));
}
