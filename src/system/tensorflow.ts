import type * as TensorFlowModule from './tensorflow-names.js';

export type TensorFlow = typeof TensorFlowModule;

let loading: Promise<TensorFlow> | undefined;

/** TensorFlow.js, loaded on first use and without its banner. The built copy shares nothing with a host program's. */
export function loadTensorFlow(): Promise<TensorFlow> {
  loading ??= load().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

async function load(): Promise<TensorFlow> {
  const tf = await import('./tensorflow-names.js');
  // The first tensor prints advice to install native bindings, through a logger that this flag mutes.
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
