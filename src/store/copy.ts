import type { TupleStore } from './tuple-store.js';
import type { StoreEntry } from './types.js';

/** Each step adds only what is missing, so a copy that was cut short is finished by repeating it. */
export async function copyStore(
  source: TupleStore,
  target: TupleStore,
  signal?: AbortSignal,
): Promise<{ added: number; known: number }> {
  const jobs = await source.jobs({ signal });
  const workloads = await source.workloads({ signal });
  async function* entries(): AsyncIterable<StoreEntry> {
    for (const { name: job } of jobs)
      for await (const run of source.scan(job, { signal })) yield { job, run };
    for (const { name: workload } of workloads)
      for (const sample of await source.readSamples(workload, { signal })) yield { workload, sample };
  }
  const counts = await target.appendAll(entries(), { signal });

  for (const { name, model } of jobs) {
    if (model === undefined) continue;
    await target.session.write(async (backend) => {
      if ((await backend.readLog(name, 0, 0)).model === undefined) await backend.setModel(name, model);
    }, signal);
  }
  for (const { key, text } of await source.records.list('arrivals', { signal }))
    if (!(await target.records.read('arrivals', key, { signal })))
      await target.records.put('arrivals', key, text, { signal });
  for (const { name } of workloads)
    for (const event of await source.readEvents(name, { signal }))
      await target.appendEvent(name, event, { signal });
  return counts;
}
