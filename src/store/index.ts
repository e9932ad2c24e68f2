export { TupleStore } from './tuple-store.js';
export type * from './types.js';
