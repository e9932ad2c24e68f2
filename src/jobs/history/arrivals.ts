import { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { checkName, invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { WaitOptions } from '../../store/types.js';

/** Counts at one step are of no use at another, so each step has a record of its own. */
function keyOf(name: string, { stepSeconds }: ArrivalModel): string {
  return `${checkName('name', name)}\n${stepSeconds}`;
}

/** The model that was saved under `name` with this step, or a new one, and whatever was saved beside it. */
export async function readArrivals(
  store: TupleStore,
  name: string,
  options: { stepSeconds: number } & WaitOptions,
): Promise<{ model: ArrivalModel; extra?: unknown }> {
  const model = new ArrivalModel({ stepSeconds: options.stepSeconds });
  const record = await store.records.read('arrivals', keyOf(name, model), { signal: options.signal });
  if (!record) return { model };
  try {
    const stored = JSON.parse(record.text) as { model: unknown; extra?: unknown };
    return { ...stored, model: ArrivalModel.fromJSON(stored.model) };
  } catch (cause) {
    const message = `The stored arrivals of ${name} cannot be read: ${messageOf(cause)}`;
    throw new ForerunError('INVALID_SNAPSHOT', message, { cause });
  }
}

/** Gives the number of characters written. */
export async function writeArrivals(
  store: TupleStore,
  name: string,
  arrivals: { model: ArrivalModel; extra?: unknown },
  { signal }: WaitOptions,
): Promise<number> {
  if (!(arrivals.model instanceof ArrivalModel)) throw invalid('arrivals', 'an ArrivalModel', arrivals.model);
  const text = JSON.stringify(arrivals);
  await store.records.put('arrivals', keyOf(name, arrivals.model), text, { signal });
  return text.length;
}
