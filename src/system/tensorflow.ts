import type * as TensorFlowModule from '@tensorflow/tfjs';

export type TensorFlow = typeof TensorFlowModule;

let loading: Promise<TensorFlow> | undefined;

/** TensorFlow.js, loaded on first use and without its banner. A back end that the host program chose is kept. */
export function loadTensorFlow(): Promise<TensorFlow> {
  loading ??= load().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

async function load(): Promise<TensorFlow> {
  const tf = await import('@tensorflow/tfjs');
  // The first tensor prints advice to install native bindings, and the first back end tried, WebGL, fails aloud.
  // Both go through a logger that this flag mutes; nothing awaits before it is put back, so no one else sees it.
  const environment = tf.env();
  const wasTest = environment.getBool('IS_TEST');
  environment.set('IS_TEST', true);
  try {
    tf.tensor1d([0]).dispose();
  } finally {
    environment.set('IS_TEST', wasTest);
  }
  return tf;
}
