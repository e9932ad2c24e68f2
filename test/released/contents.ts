import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Each release's folder of fixtures. */
export function releases() {
  const root = join(import.meta.dirname, 'fixtures');
  return readdirSync(root).map((version) => {
    const path = (name) => join(root, version, name);
    return { version, path, read: (name) => JSON.parse(readFileSync(path(name), 'utf8')) };
  });
}

/** All that a user has put in a store. */
export async function contentsOf(store) {
  const jobs = {};
  for (const { name, model } of await store.jobs())
    jobs[name] = { model, runs: await store.read(name, { all: true }) };
  const workloads = {};
  for (const { name } of await store.workloads())
    workloads[name] = { samples: await store.readSamples(name), events: await store.readEvents(name) };
  return { jobs, workloads };
}
