import type { Random } from '../../core/random.js';
import { clamp, median } from '../../core/statistics.js';
import { type Check, checkFinite } from '../../core/checks.js';
import { fields, list, where } from '../../core/shapes.js';
import { INPUTS, type Row } from './inputs.js';

/** A dense layer. `weights` has a row for each input and a column for each bias. */
export interface Layer {
  weights: number[];
  biases: number[];
}

/** A ReLU network from log inputs to log seconds, as plain arrays, so that predicting needs no TensorFlow. */
export interface Network {
  /** Subtracted from the log inputs. */
  centres: number[];
  /** Added to the output. */
  offset: number;
  /** The hidden layers, then the linear output. */
  layers: Layer[];
}

export const NETWORK: Check<Network> = fields({
  centres: list(checkFinite, INPUTS.length),
  offset: checkFinite,
  layers: where(
    list(fields({ weights: list(checkFinite), biases: list(checkFinite) })),
    'layers that fit each other',
    (layers) =>
      layers.at(-1)?.biases.length === 1 &&
      layers.every(
        ({ weights, biases }, index) =>
          weights.length === biases.length * (layers[index - 1]?.biases ?? INPUTS).length,
      ),
  ),
});

/** Inputs are multiples of their first value; the constant gives a size of zero a log. */
const logOf = (input: number): number => Math.log(input + 1e-4);

/** He initialisation, centred on `rows`. The output starts small, so the first guess is near the median run. */
export function newNetwork(rows: Row[], hiddenLayers: number, width: number, random: Random): Network {
  const sizes = [INPUTS.length, ...new Array<number>(hiddenLayers).fill(width), 1];
  const layers = sizes.slice(1).map((outputs, index) => {
    const inputs = sizes[index]!;
    const spread = Math.sqrt(2 / inputs) * (index === hiddenLayers ? 0.1 : 1);
    const weights = Array.from({ length: inputs * outputs }, () => spread * random.normal());
    return { weights, biases: new Array<number>(outputs).fill(0) };
  });
  const centres = INPUTS.map((_, index) => median(rows.map(({ inputs }) => logOf(inputs[index]!))));
  return { centres, offset: median(rows.map(({ seconds }) => Math.log(seconds))), layers };
}

/** Adds an identity layer before the output. Its inputs come from a ReLU, so its own ReLU changes none of them. */
export function grown(network: Network): Network {
  const width = network.layers.at(-2)!.biases.length;
  const weights = Array.from({ length: width * width }, (_, cell) => (cell % (width + 1) === 0 ? 1 : 0));
  return {
    ...network,
    layers: network.layers.toSpliced(-1, 0, { weights, biases: new Array<number>(width).fill(0) }),
  };
}

export function featuresOf({ centres }: Network, inputs: readonly number[]): number[] {
  return inputs.map((input, index) => clamp(logOf(input) - centres[index]!, -8, 8));
}

export function logSecondsOf(network: Network, inputs: readonly number[]): number {
  let values = featuresOf(network, inputs);
  network.layers.forEach(({ weights, biases }, depth) => {
    const from = values;
    values = biases.map((bias, column) => {
      let total = bias;
      for (let row = 0; row < from.length; row++)
        total += from[row]! * weights[row * biases.length + column]!;
      return depth === network.layers.length - 1 ? total : Math.max(total, 0);
    });
  });
  return network.offset + values[0]!;
}
