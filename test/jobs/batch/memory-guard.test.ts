import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MemoryGuard } from '../../../src/jobs/batch/memory-guard.js';

const BUDGET = 1000;

/** Starts all tasks at once. Each grows evenly to its peak over its steps, unless it is paused. */
function play(needs, mayBeKilled) {
  const guard = new MemoryGuard();
  let tasks = needs.map(([peak, steps, share]) => ({
    peak,
    steps,
    share,
    done: 0,
    memory: 0,
    paused: false,
    mayBeKilled,
  }));
  const totals = { steps: 0, kills: 0, pauses: 0, most: 0 };
  for (; tasks.length > 0 && totals.steps < 10_000; totals.steps++) {
    for (const task of tasks) if (!task.paused) task.memory = (task.peak * ++task.done) / task.steps;
    totals.most = Math.max(
      totals.most,
      tasks.reduce((used, { memory }) => used + memory, 0),
    );
    tasks = tasks.filter(({ done, steps }) => done < steps);
    const { pause = [], resume, kill } = guard.step(tasks, BUDGET);
    expect([...pause, kill].filter(Boolean)).not.toContain(tasks[0]);
    for (const task of pause) task.paused = true;
    if (resume) resume.paused = false;
    tasks = tasks.filter((task) => task !== kill);
    totals.kills += kill ? 1 : 0;
    totals.pauses += pause.length;
  }
  return { ...totals, left: tasks.length };
}

const needs = fc.array(fc.tuple(fc.integer({ min: 1, max: 900 }), fc.integer({ min: 20, max: 100 })), {
  maxLength: 8,
});

test('every batch ends, and nothing is killed without a retry', () => {
  fc.assert(
    fc.property(needs, (each) => void expect(play(each, false)).toMatchObject({ left: 0, kills: 0 })),
  );
});

test('tasks that fit are left alone', () => {
  expect(
    play(
      [
        [300, 50],
        [400, 80],
      ],
      true,
    ),
  ).toMatchObject({ steps: 80, pauses: 0, kills: 0 });
});

test('tasks that keep to their shares are left alone, however fast they fill the budget', () => {
  expect(play(Array(3).fill([330, 3, 333]), true)).toMatchObject({ steps: 3, pauses: 0 });
});

test('a task that has stopped growing is left to finish', () => {
  const guard = new MemoryGuard();
  const tasks = [200, 200, 400].map((memory) => ({ memory, paused: false, mayBeKilled: false }));
  guard.step(tasks, BUDGET);
  tasks[1].memory += 100;
  expect(guard.step(tasks, BUDGET).pause).toEqual([tasks[1]]);
});

test('pauses hold growing tasks near the budget, and kills hold them nearer', () => {
  const each = Array(4).fill([450, 100]);
  const [pausing, killing] = [play(each, false), play(each, true)];
  expect(pausing.most).toBeLessThan(1.2 * BUDGET);
  expect(killing.most).toBeLessThan(1.02 * BUDGET);
  expect(killing.kills).toBeGreaterThan(0);
});
