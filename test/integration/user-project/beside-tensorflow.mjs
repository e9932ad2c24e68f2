// Arguments: the folder of the host program's TensorFlow.js, and whether forerun trains `before` or `after` it loads.
import { createRequire } from 'node:module';
import { ProgressiveNet } from 'forerun';

const [folder, when] = process.argv.slice(2);
const net = new ProgressiveNet();
const train = async () => {
  for (let run = 0; run < 50; run++)
    await net.learn({ seconds: 1 + (run % 7), probe: { cpu: 1 + (run % 7) } });
};

if (when === 'before') await train();
const tf = createRequire(import.meta.url)(folder);
const own = tf.tensor1d([1, 2]);
await train();
const trained = Math.abs(net.predict({ probe: { cpu: 3 } }).seconds - 3) < 1;
console.log(JSON.stringify({ trained, tensors: tf.memory().numTensors, doubled: own.mul(2).arraySync() }));
