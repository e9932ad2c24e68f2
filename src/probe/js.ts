import { Worker } from 'node:worker_threads';
import { type Answer, type Order, probeThread } from './js-thread.js';
import { type Kernels, SETUP_TOO_SLOW, type Task, type Timing, withStopFlag } from './task.js';

/** What a worker's own heap and stack take, for the sums on memory. */
export const WORKER_BYTES = 12 * 2 ** 20;

/** The JS back end. Workers live for one reading, so nothing is held between readings. */
export class JsKernels implements Kernels {
  readonly #threads: Thread[] = [];

  async run(task: Task, signal: AbortSignal): Promise<Timing[]> {
    const answers = await withStopFlag(signal, (stop) => {
      while (this.#threads.length < task.threads) this.#threads.push(new Thread());
      const gate = new Int32Array(new SharedArrayBuffer(8));
      gate[0] = task.threads;
      const start = new Float64Array(new SharedArrayBuffer(8));
      return Promise.all(
        this.#threads.slice(0, task.threads).map(async (thread, index) => {
          const answer = await thread.ask({ task, index, stop, gate, start });
          if ('error' in answer) Atomics.store(stop, 0, 1);
          return answer;
        }),
      );
    });
    return answers.map((answer) => {
      if ('error' in answer) throw new Error(answer.error);
      return answer;
    });
  }

  close(): void {
    for (const thread of this.#threads.splice(0)) thread.end();
  }
}

class Thread {
  readonly #worker: Worker;
  readonly #death: Promise<Answer>;
  #lastAnswer: Promise<unknown> = Promise.resolve();

  constructor() {
    const source = `(${probeThread.toString()})(require('worker_threads').parentPort, require('fs'), '${SETUP_TOO_SLOW}')`;
    // The host program's flags and preloads would slow the start or break it.
    this.#worker = new Worker(source, { eval: true, execArgv: [], env: {} });
    this.#death = new Promise((resolve) => {
      this.#worker.on('error', (error) => resolve({ error: `a worker thread failed: ${error.message}` }));
      this.#worker.on('exit', () => resolve({ error: 'a worker thread ended' }));
    });
  }

  /** Orders queue, so that the late answer to an abandoned one is not taken for the next. */
  ask(order: Order): Promise<Answer> {
    const answer = this.#lastAnswer.then(() => {
      this.#worker.postMessage(order);
      return Promise.race([
        new Promise<Answer>((resolve) => this.#worker.once('message', resolve)),
        this.#death,
      ]);
    });
    this.#lastAnswer = answer;
    return answer;
  }

  end(): void {
    void this.#worker.terminate();
  }
}
