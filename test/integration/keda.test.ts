import { Queue } from 'bullmq';
import { expect, onTestFinished, test } from 'vitest';
import { ask } from '../support/http.js';
import { eventually, example, manifest, startExample } from './examples.js';
import { startPostgres } from './servers/postgres.js';
import { freePort } from './servers/process.js';
import { startRedis } from './servers/redis.js';

test('the BullMQ and KEDA examples work together, read as the sample ScaledObject says', async () => {
  const [redis, postgres, port] = [await startRedis(), await startPostgres(), await freePort()];
  onTestFinished(() => Promise.all([redis.stop(), postgres.stop()]));
  const env = { REDIS_URL: redis.url, FORERUN_STORE: postgres.address, TOKEN: 'hunter2', PORT: String(port) };
  const advisor = startExample('keda.ts', env);
  await advisor.prints(/listening/);

  const [{ spec }, authentication] = manifest('scaled-object.yaml');
  const [{ metadata, authenticationRef }] = spec.triggers;
  expect(authentication).toMatchObject({
    metadata: authenticationRef,
    spec: { secretTargetRef: [{ parameter: 'token' }] },
  });
  expect(spec.fallback.behavior).toBe('currentReplicasIfHigher');
  expect(spec.advanced.horizontalPodAutoscalerConfig.behavior.scaleUp.policies).toMatchObject([
    { type: 'Pods', value: spec.maxReplicaCount },
  ]);
  const url = `http://127.0.0.1:${port}${new URL(metadata.url).pathname}`;
  async function replicas() {
    const { status, json } = await ask(url, undefined, {
      authorization: `${metadata.authMode} ${env.TOKEN}`,
    });
    return status === 200
      ? Math.ceil(json[metadata.valueLocation] / metadata.targetValue)
      : `fallback on ${status}`;
  }
  expect(await ask(url)).toMatchObject({ status: 401 });
  expect(await replicas()).toBe(0);

  await example('bullmq-producer.ts', env, ['1', '8', '2', '4']);
  // Nothing has been learnt yet, so the four jobs are scaled by their number.
  await eventually(async () => expect(await replicas()).toBe(2));
  const pool = startExample('bullmq-autoscaler.ts', env);
  await pool.prints(/scaling to [12]\n([^]*?compressed \d MB\n){4}/);
  await pool.stop();

  const { stdout } = await example('bullmq-producer.ts', env, ['8', '1']);
  const [large, small] = stdout.match(/\d+$/gm).map(Number);
  expect(small).toBeLessThan(large);
  const queue = new Queue('archives', { connection: redis.connection });
  await queue.addBulk(Array.from({ length: 5000 }, () => ({ name: 'compress', data: { megabytes: 8 } })));
  await queue.close();
  await eventually(async () => expect(await replicas()).toBeGreaterThan(2));
  await advisor.stop();
});
