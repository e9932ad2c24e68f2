import type * as TensorFlowModule from './tensorflow-names.js';

export type TensorFlow = typeof TensorFlowModule;

/** TensorFlow.js, loaded on first use and without its banner. The built copy shares nothing with a host program's. */
export async function loadTensorFlow(): Promise<TensorFlow> {
  const tf = await import('./tensorflow-names.js');
  // The first tensor prints advice to install native bindings, through a logger that this flag mutes.
  const wasTest = tf.env().getBool('IS_TEST');
  tf.env().set('IS_TEST', true);
  tf.tensor1d([0]).dispose();
  tf.env().set('IS_TEST', wasTest);
  return tf;
}
