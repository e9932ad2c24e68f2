import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { JobDescription } from 'forerun/bullmq';

export interface Archive {
  megabytes: number;
}

export const QUEUE = 'archives';

/** Shared by the worker, the producer and the autoscaler. */
export const description: JobDescription<Archive> = { size: (job) => job.data.megabytes };

/** Gives the compressed size. */
export async function compress({ megabytes }: Archive): Promise<number> {
  const text = randomBytes(Math.round(megabytes * 500_000)).toString('hex');
  return (await promisify(gzip)(text)).length;
}
