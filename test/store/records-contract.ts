import { describe, expect, test, vi } from 'vitest';

/** Records, locks and the logs across jobs, which every back end must keep alike. */
export function recordsContract(name, open) {
  describe(`${name}: records`, () => {
    test('are kept by kind and key, and the last change asked for wins', async () => {
      const store = await open();
      await Promise.all([
        store.records.put('running', 'b', 'old'),
        store.records.put('running', 'gone', ''),
        store.records.put('arrivals', 'b', 'other kind'),
        store.records.put('running', "a'; --", '{"NULL": "\\\\"}'),
        store.records.put('running', 'b', 'new'),
      ]);
      await store.records.delete('running', 'gone');
      expect(await store.records.list('running')).toEqual([
        { key: "a'; --", text: '{"NULL": "\\\\"}', live: true },
        { key: 'b', text: 'new', live: true },
      ]);
      expect(await store.records.read('arrivals', 'b')).toMatchObject({ text: 'other kind' });
      expect(await store.records.read('running', 'gone')).toBeUndefined();
    });

    test('lapse with their lease, and live again when renewed', async () => {
      const store = await open();
      await store.records.put('running', 'a', '1', { leaseSeconds: 0.01 });
      await vi.waitUntil(async () => !(await store.records.read('running', 'a')).live);
      await store.records.put('running', 'a', '2', { leaseSeconds: 600 });
      expect(await store.records.list('running')).toEqual([{ key: 'a', text: '2', live: true }]);
    });

    test('a lock has one holder, and only the holder writes under it', async () => {
      const store = await open();
      const put = (holder) => store.records.put('move', 'vm', holder, { lock: { name: 'decide', holder } });
      expect(await put('a')).toBe(false);
      expect(await store.records.takeLock('decide', 'a', 600)).toBe(true);
      await store.records.releaseLock('decide', 'b');
      expect(await store.records.takeLock('decide', 'b', 600)).toBe(false);
      expect([await put('a'), await put('b')]).toEqual([true, false]);
      expect(await store.records.takeLock('decide', 'a', 0.01)).toBe(true);
      await vi.waitUntil(async () => !(await put('a')));
      expect(await store.records.takeLock('decide', 'b', 600)).toBe(true);
      expect(await store.records.delete('move', 'vm', { lock: { name: 'decide', holder: 'a' } })).toBe(false);
      expect(await store.records.read('move', 'vm')).toMatchObject({ text: 'a' });
      await store.records.releaseLock('decide', 'b');
      expect(await store.records.takeLock('decide', 'a', 600)).toBe(true);
    });
  });

  test(`${name}: the logs of all runs and of labelled ones have each run once, and are revised when one is forgotten`, async () => {
    const store = await open();
    const labels = { branch: 'main' };
    const added = await Promise.all([
      store.append('b', { id: '1', seconds: 1, labels }),
      store.append('a', { id: '2', seconds: 1, labels: {} }),
      store.append('a', { id: '2', seconds: 1, labels }),
      store.append('a', { id: '3', seconds: 1, labels, outcome: 'failed' }),
    ]);
    expect(added).toEqual([true, true, false, true]);
    const first = await store.learning.readLabelled(0, 1);
    await store.appendAll([
      { job: 'c', run: { id: '5', time: 2, seconds: 1, labels } },
      { job: 'c', run: { id: '4', time: 1, seconds: 1, labels } },
      { job: 'c', run: { id: '6', time: 1, seconds: 1 } },
      { job: 'a', run: { id: '2', seconds: 1, labels } },
    ]);
    await store.forget('a', { id: 'none' });
    const rest = await store.learning.readLabelled(first.rows[0].position, 10);
    expect([...first.rows, ...rest.rows].map(({ job, run }) => job + run.id)).toEqual([
      'b1',
      'a3',
      'c4',
      'c5',
    ]);
    expect(rest.revision).toBe(first.revision);
    const names = ({ rows }) => rows.map(({ job, run }) => job + run.id);
    const newest = await store.learning.readNewest(4);
    expect(names(newest)).toEqual(['a3', 'c4', 'c6', 'c5']);
    expect(names(await store.learning.readAll(0, 3))).toEqual(['b1', 'a2', 'a3']);
    expect(names(await store.learning.readAll(newest.rows[1].position, 9))).toEqual(['c6', 'c5']);
    await store.records.put('first-runs', 'model', 'learnt');
    await store.forget('c');
    expect(await store.records.list('first-runs')).toEqual([]);
    const after = await store.learning.readLabelled(0, 10);
    expect(after.rows).toHaveLength(2);
    expect(after.revision).not.toBe(first.revision);
  });
}
