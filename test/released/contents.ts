import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { deepStrictEqual } from 'node:assert';
import { join } from 'node:path';

/** Each release's folder of fixtures. */
export function releases() {
  const root = join(import.meta.dirname, 'fixtures');
  return readdirSync(root).map((version) => {
    const path = (name) => join(root, version, name);
    const read = (name) => JSON.parse(readFileSync(path(name), 'utf8'));
    return { version, path, read, has: (name) => existsSync(path(name)) };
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

/** What format 2 added and keeps for good. */
export async function recordsOf(store) {
  const { rows } = await store.learning.readLabelled(0, 1000);
  return {
    arrivals: await store.records.list('arrivals'),
    labelled: rows.map(({ job, run }) => [job, run.id]),
  };
}

/** Throws unless a store that was upgraded works as a new one does. */
export async function takesEverythingNew(store) {
  await store.append('etl', { id: 'new', seconds: 1, labels: { branch: 'main' } });
  await store.records.put('arrivals', 'new', '{}');
  const { arrivals, labelled } = await recordsOf(store);
  deepStrictEqual(labelled.at(-1), ['etl', 'new']);
  deepStrictEqual(arrivals.find(({ key }) => key === 'new')?.text, '{}');
  const kept = [await store.readSamples('web'), await store.readEvents('web')];
  await store.appendSamples('web', [{ time: 4e12 }], { retentionSeconds: 1 });
  await store.appendEvent('web', kept[1][0], { retentionSeconds: 1 });
  await store.removeExpired(5e12);
  deepStrictEqual([await store.readSamples('web'), await store.readEvents('web')], kept);
  deepStrictEqual(await store.records.takeLock('decide', 'me', 60), true);
}
