import { describe, expect, it } from 'vitest';
import { ReplicaAdvisor } from '../../src/index.js';
import { around } from './predictions.js';

const jobs = (count, spread = 0) => ({ queued: [{ prediction: around(10, spread), count }] });
const advise = (backlog, pool, options = {}) =>
  new ReplicaAdvisor({ now: () => 0, ...options }).advise(backlog, {
    replicas: 0,
    deadlineSeconds: 101,
    ...pool,
  });

it('advises the fewest replicas that finish in time', () => {
  expect(advise(jobs(100))).toMatchObject({ replicas: 10, probability: 1, workSeconds: 1000 });
  expect(advise(jobs(101)).replicas).toBe(11);
  expect(advise(jobs(100), {}, { concurrency: 5 }).replicas).toBe(2);
});

it('buys confidence with replicas', () => {
  const [even, sure] = [0.5, 0.95].map((confidence) => advise(jobs(100, 0.2), {}, { confidence }));
  expect(sure.replicas).toBeGreaterThan(even.replicas);
  expect(sure.probability).toBeGreaterThanOrEqual(0.95);
});

it('allows for the time that new replicas take to start', () => {
  expect(advise(jobs(100), {}, { startupSeconds: 50 }).replicas).toBe(20);
  expect(advise(jobs(100), { replicas: 5 }, { startupSeconds: 50 }).replicas).toBe(15);
  expect(advise(jobs(100), { replicas: 5, readyReplicas: 0 }, { startupSeconds: 50 }).replicas).toBe(20);
});

it('meets the deadline of each job', () => {
  const queued = [21, 1000].map((deadlineSeconds) => ({ prediction: around(10), count: 8, deadlineSeconds }));
  expect(advise({ queued }, { deadlineSeconds: undefined }).replicas).toBe(4);
});

it('counts running jobs, and takes no replica from under one', () => {
  const running = Array.from({ length: 3 }, () => ({ prediction: around(100), elapsedSeconds: 1 }));
  expect(advise({ queued: [], running }, { deadlineSeconds: 1000 }).needed).toBe(3);
  expect(advise({ ...jobs(10), running }).needed).toBe(4);
});

it('does what it can about a deadline out of reach, with no more replicas than jobs', () => {
  expect(advise(jobs(7), { deadlineSeconds: -5 })).toMatchObject({ replicas: 7, probability: 0 });
  expect(advise(jobs(1000), {}, { maxReplicas: 4 })).toMatchObject({
    replicas: 4,
    reason: expect.stringContaining('out of reach'),
  });
  expect(advise(jobs(7)).reason).not.toContain('out of reach');
});

it('ignores a change within the tolerance', () => {
  expect(advise(jobs(220), { replicas: 20 })).toMatchObject({ needed: 22, replicas: 20 });
  expect(advise(jobs(230), { replicas: 20 }).replicas).toBe(23);
});

it('scales down only to the highest need of the window', () => {
  let time = 0;
  let replicas = 10;
  const advisor = new ReplicaAdvisor({ now: () => time, minReplicas: 1 });
  const steps = [
    [0, 0],
    [100, 50],
    [299, 0],
    [300, 0],
    [400, 0],
    [401, 80],
  ].map(([seconds, count]) => {
    time = 1000 * seconds;
    return (replicas = advisor.advise(jobs(count), { replicas, deadlineSeconds: 101 }).replicas);
  });
  expect(steps).toEqual([10, 10, 10, 5, 1, 8]);
});

it('says nothing when it knows nothing, and zero when there is nothing to do', () => {
  expect(advise({ queued: [{ prediction: undefined }] })).toBeUndefined();
  expect(advise({ queued: [] }).replicas).toBe(0);
});

it('refuses bad options and a backlog without a deadline', () => {
  expect(() => new ReplicaAdvisor({})).toThrow('now must be a function');
  expect(() => advise(jobs(1), {}, { minReplicas: 5, maxReplicas: 4 })).toThrow('maxReplicas');
  expect(() => advise(jobs(1), {}, { confidence: 90 })).toThrow('confidence');
  expect(() => advise(jobs(1), { deadlineSeconds: undefined })).toThrow('deadlineSeconds');
});

it('refuses a setting that it does not have', () => {
  expect(() => advise(jobs(1), {}, { maxReplica: 5 })).toThrow('Did you mean maxReplicas?');
  expect(() => advise(jobs(1), { deadline: 5 })).toThrow('Did you mean deadlineSeconds?');
});

it('goes by queue length, and says so, when most jobs have no prediction', () => {
  const unknown = { prediction: undefined, count: 60 };
  const byLength = {
    replicas: 30,
    basis: 'queue-length',
    reason: expect.stringContaining('by queue length'),
  };
  expect(advise({ queued: [unknown], alwaysAdvise: true })).toMatchObject({ ...byLength, probability: NaN });
  expect(advise({ queued: [{ prediction: around(0.1) }, unknown] })).toMatchObject(byLength);
});

it('starts nothing for a paused queue', () => {
  expect(advise({ ...jobs(5000), maxRunning: 0 })).toMatchObject({
    replicas: 0,
    reason: expect.stringContaining('paused'),
  });
});

describe('a pool that could be smaller', () => {
  const shrink = (running, options) =>
    advise(
      { queued: [], running, alwaysAdvise: true },
      { replicas: 4, deadlineSeconds: 1e4 },
      { concurrency: 4, stabilizationSeconds: 0, ...options },
    );
  const job = (seconds, elapsedSeconds, replica) => ({
    prediction: seconds && around(seconds, 0.1),
    elapsedSeconds,
    replica,
  });

  it('shrinks only if every job will end while its replica drains', () => {
    expect(shrink([job(10, 1)]).replicas).toBe(1);
    expect(shrink([job(10, 1), job(600, 1)])).toMatchObject({
      replicas: 4,
      reason: expect.stringContaining('cut'),
    });
    expect(shrink([job(600, 1)], { drainSeconds: 3600 }).replicas).toBe(1);
    expect(shrink([job(undefined, 1)], { drainSeconds: Infinity }).replicas).toBe(1);
  });

  it('stays for a job with no prediction, or one that has outlasted it', () => {
    expect(shrink([job(undefined, 1)]).replicas).toBe(4);
    expect(shrink([job(10, 1), job(undefined, 1)]).replicas).toBe(4);
    expect(shrink([job(1, 60)]).replicas).toBe(4);
    expect(shrink([job(40, 45)]).replicas).toBe(4);
  });

  it('shrinks to the replicas that must be spared, if every job names its own', () => {
    const running = [job(600, 1, 'a'), job(600, 1, 'a'), job(10, 1, 'b'), job(undefined, 1, 'c')];
    expect(shrink(running)).toMatchObject({ replicas: 2, keep: ['a', 'c'] });
    expect(shrink([...running.slice(1), job(10, 1)]).replicas).toBe(4);
  });
});
