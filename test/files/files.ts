import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { readRuns, readUsage } from '../../src/files/index.js';
import { TupleStore } from '../../src/store/index.js';
import { scratchFolder } from '../support/folders.js';

export function fileOf(content, name = 'data.txt') {
  const text = typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content);
  return join(scratchFolder({ [name]: text }), name);
}

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function runsIn(content, options) {
  return (await collect(readRuns(fileOf(content), options))).map(({ job, run }) => ({ job, ...run }));
}

export async function usageIn(content, options) {
  const entries = await collect(readUsage(fileOf(content), options));
  return entries.map(({ workload, sample }) => ({ workload, ...sample }));
}

export async function newStore(address = join(scratchFolder(), 'store.db')) {
  const store = await TupleStore.open(address);
  onTestFinished(() => store.close());
  return store;
}

/** A small file in the shape of a program's export, with invented values. */
export function exportOf(name) {
  return join(import.meta.dirname, 'fixtures', name);
}
