import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Random } from '../../../src/core/random.js';
import { ProgressiveNet, TunedNet } from '../../../src/model/index.js';
import { grown, logSecondsOf, newNetwork } from '../../../src/model/published/network.js';
import { suggest } from '../../../src/model/published/parzen.js';
import { loadTensorFlow } from '../../../src/system/tensorflow.js';
import { contended, taught } from '../traces.js';

describe('ProgressiveNet', () => {
  it('changes no prediction by growing', () => {
    const inputs = fc.array(fc.double({ min: 0, max: 1e6, noNaN: true }), { minLength: 4, maxLength: 4 });
    fc.assert(
      fc.property(
        fc.nat(),
        fc.integer({ min: 1, max: 4 }),
        fc.integer({ min: 1, max: 20 }),
        inputs,
        (seed, layers, width, at) => {
          const random = new Random(seed);
          const network = newNetwork([{ inputs: [1, 1, 1, 1], seconds: 3 }], layers, width, random);
          for (const layer of network.layers) layer.biases = layer.biases.map(() => random.normal());
          expect(grown(network).layers).toHaveLength(layers + 2);
          expect(logSecondsOf(grown(network), at)).toBe(logSecondsOf(network, at));
        },
      ),
    );
  });

  it('grows a layer for each batch up to five, and leaks no tensors', async () => {
    const tf = await loadTensorFlow();
    const { numTensors } = tf.memory();
    const net = new ProgressiveNet({ batchSize: 5, epochs: 2 });
    const layers = [net.layers];
    for (let batch = 0; batch < 7; batch++) layers.push((await taught(net, contended(5, batch))).layers);
    expect(layers).toEqual([0, 1, 2, 3, 4, 5, 5, 5]);
    expect(tf.memory().numTensors).toBe(numTensors);
  });

  it('lets the event loop turn at every step, and predicts from the old network meanwhile', async () => {
    const runs = contended(10);
    const net = await taught(new ProgressiveNet({ batchSize: 5, epochs: 20 }), runs.slice(0, 9));
    const before = net.predict().seconds;
    const during = [];
    let timer = setImmediate(function turn() {
      during.push(net.predict().seconds);
      timer = setImmediate(turn);
    });
    await net.learn(runs[9]);
    clearImmediate(timer);
    expect(during.length).toBeGreaterThanOrEqual(20);
    expect(new Set(during)).toEqual(new Set([before]));
    expect(net.predict().seconds).not.toBe(before);
  });

  it('prints nothing', async () => {
    const script = `import { ProgressiveNet } from './dist/index.js';
      const net = new ProgressiveNet({ batchSize: 1 });
      await net.learn({ seconds: 2 });
      process.exitCode = net.layers + 10;`;
    const result = await execa(process.execPath, ['--input-type=module', '-e', script], { reject: false });
    expect(result).toMatchObject({ stdout: '', stderr: '', exitCode: 11 });
  });
});

describe('TunedNet', () => {
  it('keeps to its budget, reports progress, and searches again when the runs have doubled', async () => {
    const reports = [];
    const net = new TunedNet({ batchSize: 8, trials: 2, onProgress: (progress) => reports.push(progress) });
    await taught(net, contended(24));
    expect(reports.map(({ trial, trials }) => `${trial}/${trials}`)).toEqual(['1/2', '2/2', '1/2', '2/2']);
    expect(reports[3].error).toBeLessThanOrEqual(reports[2].error);
    expect(net.hyperparameters).toEqual(reports[3].best);
  });

  it('can be aborted, which changes nothing', async () => {
    const controller = new AbortController();
    const onProgress = () => controller.abort(new Error('enough'));
    const net = await taught(
      new TunedNet({ batchSize: 8, signal: controller.signal, onProgress }),
      contended(7),
    );
    const before = net.toJSON();
    await expect(net.learn({ seconds: 5 })).rejects.toThrow('enough');
    expect(net.toJSON()).toEqual(before);
  });

  it('searches better than chance', () => {
    const bestOf = (next) => {
      let total = 0;
      for (let seed = 0; seed < 20; seed++) {
        const random = new Random(seed);
        const trials = [];
        while (trials.length < 30) {
          const point = next(trials, random);
          trials.push({ point, loss: point.reduce((sum, value) => sum + (value - 0.7) ** 2, 0) });
        }
        total += Math.min(...trials.map(({ loss }) => loss));
      }
      return total;
    };
    expect(bestOf((trials, random) => suggest(trials, 5, random))).toBeLessThan(
      bestOf((_, random) => suggest([], 5, random)) / 2,
    );
  });
});
