import { inspect } from 'node:util';
import { execa } from 'execa';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Forerun } from '../../src/jobs/index.js';
import { TupleStore } from '../../src/store/index.js';
import { storeContract } from '../store/contract.js';
import { failureOf } from '../support/http.js';
import { nodeScript } from '../support/scripts.js';
import { example } from './examples.js';
import { PASSWORD, startPgBouncer, startPostgres } from './servers/postgres.js';
import { freePort } from './servers/process.js';
import { startRelay } from './servers/relay.js';

let server;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server?.stop());

async function open(address, options) {
  const store = await TupleStore.open(address, options);
  onTestFinished(() => store.close());
  return store;
}

const inSchema = (name) => `${server.address}?schema=${encodeURIComponent(name)}`;
const atPort = (port) => server.newAddress().replace(`:${server.port}/`, `:${port}/`);
const readLog = (store, after) => store.learning.readLog('etl', after, 1000);

/** Makes the transaction that inserts the run with this id take its time. */
const dawdleOver = (schema, id) =>
  server.sql(`
    CREATE FUNCTION ${schema}.dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';
    CREATE TRIGGER dawdle AFTER INSERT ON ${schema}.runs FOR EACH ROW WHEN (NEW.id = '${id}')
      EXECUTE FUNCTION ${schema}.dawdle()`);
const sleepers = () => server.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
const someoneDawdles = () => vi.waitUntil(async () => (await sleepers()).rowCount, { timeout: 10_000 });

storeContract('PostgreSQL', () => server.newAddress());

describe('behind PgBouncer in transaction mode', () => {
  let pooler;
  beforeAll(async () => void (pooler = await startPgBouncer(server.port)));
  afterAll(() => pooler?.stop());

  storeContract('PgBouncer', () => atPort(pooler.port));

  test('eight hosts share two sessions, and no statement fails', async () => {
    const address = atPort(pooler.port);
    const stores = await Promise.all(Array.from({ length: 8 }, () => open(address)));
    const query = vi.spyOn(pg.Client.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    await Promise.all(
      stores.map(async (store) => {
        const forerun = await Forerun.open({ store, probe: false });
        for (let run = 0; run < 10; run++) await forerun.run('etl', () => undefined);
        await store.appendAll([{ job: 'etl', run: { seconds: 1 } }]);
        await forerun.close();
      }),
    );
    expect(await stores[0].jobs()).toMatchObject([{ runs: 88 }]);
    expect(new Set(query.mock.settledResults.map(({ type }) => type))).toEqual(new Set(['fulfilled']));
  });

  test('calls outlast a crash of the server', async () => {
    const store = await open(atPort(pooler.port));
    await server.crash();
    const during = store.append('etl', { seconds: 1 });
    await server.start();
    expect(await during).toBe(true);
  });
});

describe('many hosts', () => {
  test('can create the store together', async () => {
    const address = inSchema('it\'s "ours"; $1');
    const stores = await Promise.all(Array.from({ length: 12 }, () => open(address)));
    await Promise.all(stores.map((store) => store.append('etl', { seconds: 1 })));
    expect(await stores[0].jobs()).toMatchObject([{ name: 'etl', runs: 12 }]);
  });

  test('a reader misses no run when the earlier write is the slower to commit', async () => {
    const [slow, fast, reader] = await Promise.all([1, 2, 3].map(() => open(inSchema('race'))));
    await fast.append('etl', { id: 'first', seconds: 1 });
    await dawdleOver('race', 'slow');
    const slowWrite = slow.append('etl', { id: 'slow', seconds: 1 });
    await someoneDawdles();
    await fast.append('etl', { id: 'fast', seconds: 1 });
    const early = await readLog(reader, 0);
    await slowWrite;
    const late = await readLog(reader, early.rows.at(-1).position);
    const ids = [...early.rows, ...late.rows].map(({ run }) => run.id);
    expect(ids.sort()).toEqual(['fast', 'first', 'slow']);
  });

  test('a reader of the log of all jobs misses no run that is slow to commit', async () => {
    const [slow, fast] = await Promise.all([1, 2].map(() => open(inSchema('labelled'))));
    await dawdleOver('labelled', 'slow');
    const run = (id) => ({ id, seconds: 1 });
    const slowWrite = slow.append('a', run('slow'));
    await someoneDawdles();
    await fast.append('b', run('fast'));
    expect((await fast.learning.readAll(0, 9)).rows.map(({ run }) => run.id)).toEqual(['slow', 'fast']);
    await slowWrite;
  });

  test('an import lets others write to its jobs, and makes those who read past it start over', async () => {
    const [importer, other] = await Promise.all([1, 2].map(() => open(inSchema('import'))));
    await dawdleOver('import', 'imported');
    const run = (id) => ({ id, seconds: 1, labels: { branch: 'main' } });
    const importing = importer.appendAll(
      ['imported', ...Array(1500).keys()].map((id) => ({ job: 'etl', run: run(String(id)) })),
    );
    await someoneDawdles();
    await other.append('etl', run('meanwhile'));
    const logs = () => Promise.all([other.learning.readLog('etl', 0, 9), other.learning.readLabelled(0, 9)]);
    const before = await logs();
    await importing;
    for (const [index, after] of (await logs()).entries()) {
      expect([before[index].rows.length, after.rows.length]).toEqual([1, 9]);
      expect(after.revision).not.toBe(before[index].revision);
    }
  });

  test('of many that ask for a lock at once, one gets it', async () => {
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(inSchema('leader'))));
    const taken = await Promise.all(
      stores.map((store, index) => store.records.takeLock('decide', `${index}`, 600)),
    );
    expect(taken.filter(Boolean)).toHaveLength(1);
  });

  test('a write waits out a lock, and past its timeout changes nothing', async () => {
    const [patient, hasty] = [
      await open(inSchema('locks')),
      await open(inSchema('locks'), { timeoutSeconds: 2 }),
    ];
    await patient.append('etl', { id: 'a', seconds: 1 });
    const other = await server.connect();
    await other.query('BEGIN; SELECT FROM locks.records FOR UPDATE');
    const waiting = patient.appendAll([{ job: 'etl', run: { id: 'b', seconds: 1 } }]);
    const error = await failureOf(hasty.append('etl', { id: 'c', seconds: 1 }));
    expect(error).toMatchObject({ code: 'STORE_BUSY', message: expect.stringContaining('locked') });
    await server.sql('SELECT pg_sleep(0.5)');
    await other.end();
    expect(await waiting).toEqual({ added: 1, known: 0 });
    expect((await patient.read('etl')).map(({ id }) => id)).toEqual(['a', 'b']);
  });
});

describe('opening', () => {
  test('refuses a foreign or newer schema and leaves it alone', async () => {
    await server.sql('CREATE SCHEMA theirs; CREATE TABLE theirs.jobs (id int)');
    expect(await failureOf(open(inSchema('theirs')))).toMatchObject({ code: 'STORE_FOREIGN' });
    expect((await server.sql("SELECT FROM pg_tables WHERE schemaname = 'theirs'")).rowCount).toBe(1);
    await open(inSchema('newer'));
    await server.sql('UPDATE newer.forerun_format SET version = 99');
    expect(await failureOf(open(inSchema('newer')))).toMatchObject({ code: 'STORE_TOO_NEW' });
  });

  test('needs no more than a schema of its own, or rights on the rows of an existing store', async () => {
    const as = (role) => inSchema('granted').replace(`forerun:${PASSWORD}`, `${role}:x`);
    await server.sql(`CREATE USER owner PASSWORD 'x'; CREATE SCHEMA granted AUTHORIZATION owner`);
    await open(as('owner'));
    await server.sql(`
      CREATE USER worker PASSWORD 'x'; GRANT USAGE ON SCHEMA granted TO worker;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA granted TO worker`);
    expect(await (await open(as('worker'))).append('etl', { seconds: 1 })).toBe(true);
  });

  test('names the cause of a failure and never the password', async () => {
    const cases = [
      [server.address.replace(PASSWORD, `${PASSWORD}!`), /refused the login/],
      [`${server.address}_missing`, /does not exist/],
      [atPort(await freePort()), /cannot be reached .*ECONNREFUSED/],
    ];
    for (const [address, cause] of cases) {
      const error = await failureOf(open(address));
      expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringMatching(cause) });
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain(PASSWORD);
    }
  });

  test('explains why sslmode=require refuses a certificate of its own making', async () => {
    await server.useTls();
    const address = server.newAddress();
    await vi.waitFor(() => open(`${address}&sslmode=no-verify`), { timeout: 10_000 });
    await expect(open(`${address}&sslmode=require`)).rejects.toThrow(/Unlike psql.*sslmode=no-verify/);
  });

  test('a silent server ends in the timeout or the abort', async () => {
    const relay = await startRelay(server.port);
    relay.silent = true;
    await expect(open(atPort(relay.port), { timeoutSeconds: 0.3 })).rejects.toThrow(/no answer within 0.3 s/);
    const signal = AbortSignal.timeout(100);
    expect(await failureOf(open(atPort(relay.port), { timeoutSeconds: 1e9, signal }))).toBe(signal.reason);
  });
});

describe('when the connection fails', () => {
  test('calls outlast a crash of the server', async () => {
    const store = await open(server.newAddress());
    await store.append('etl', { id: 'before', seconds: 1 });
    await server.crash();
    const during = store.append('etl', { id: 'during', seconds: 1 });
    await server.start();
    expect(await during).toBe(true);
    expect((await store.read('etl')).map(({ id }) => id)).toEqual(['before', 'during']);
  });

  test('a write that a former primary refuses goes through on a new connection', async () => {
    await server.sql('CREATE DATABASE failover');
    const address = server.address.replace(/postgres$/, 'failover');
    await open(address);
    await server.sql('ALTER DATABASE failover SET default_transaction_read_only = on');
    const [hasty, patient] = [await open(address, { timeoutSeconds: 1 }), await open(address)];
    const waiting = patient.append('etl', { seconds: 1 });
    await expect(hasty.append('etl', { seconds: 2 })).rejects.toThrow(/takes no writes just now/);
    await server.sql('ALTER DATABASE failover RESET default_transaction_read_only');
    expect(await waiting).toBe(true);
  });

  test('a write that a standby refuses goes through once that is promoted', async () => {
    await (await open(inSchema('promoted'))).append('etl', { id: 'before', seconds: 1 });
    const standby = await startPostgres({ standbyOf: server.address });
    onTestFinished(standby.stop);
    const address = `${standby.address}?schema=promoted`;
    const [hasty, patient] = [await open(address, { timeoutSeconds: 1 }), await open(address)];
    const waiting = patient.append('etl', { id: 'during', seconds: 1 });
    const error = await failureOf(hasty.append('etl', { seconds: 2 }));
    expect(error).toMatchObject({ code: 'STORE_BUSY', cause: { code: '25006' } });
    await standby.sql('SELECT pg_promote()');
    expect(await waiting).toBe(true);
    expect((await hasty.read('etl')).map(({ id }) => id)).toEqual(['before', 'during']);
  });

  test('a run whose answer was lost is stored once, and reported as new', async () => {
    const relay = await startRelay(server.port);
    const store = await open(atPort(relay.port));
    relay.loseAnswerTo = 'unanswered';
    expect(await store.append('etl', { id: 'unanswered', seconds: 1 })).toBe(true);
    expect(relay.loseAnswerTo).toBeUndefined();
    expect(await store.read('etl')).toHaveLength(1);
  });

  test('a run that a silent server leaves unanswered is spooled, and stored once by the next process', async () => {
    const relay = await startRelay(server.port);
    const [store, warnings] = [atPort(relay.port), []];
    const first = await Forerun.open({
      store,
      probe: false,
      onWarning: ({ message }) => warnings.push(message),
    });
    expect(await first.run('etl', () => (relay.silent = true))).toMatchObject({ stored: false });
    await first.close();
    expect(warnings).toEqual([expect.stringMatching(/did not answer in time; a run of etl is kept in/)]);
    relay.silent = false;
    const next = await Forerun.open({ store, probe: false });
    await next.close();
    expect(await (await open(store)).read('etl')).toHaveLength(1);
  });

  test('a bulk append fails whole', async () => {
    const relay = await startRelay(server.port);
    const store = await open(atPort(relay.port));
    relay.loseAnswerTo = 'run-1500';
    const entries = Array.from({ length: 2500 }, (_, n) => ({
      job: 'etl',
      run: { id: `run-${n}`, seconds: 1 },
    }));
    expect(await failureOf(store.appendAll(entries))).toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect(await store.jobs()).toEqual([]);
  });

  test('a queue of writes to a silent server ends in one wait, and so does closing', async () => {
    const relay = await startRelay(server.port);
    const store = await open(atPort(relay.port), { timeoutSeconds: 2 });
    relay.silent = true;
    // One wait each would take longer than the test is given.
    const writes = Array.from({ length: 500 }, () => failureOf(store.append('etl', { seconds: 1 })));
    await store.close();
    expect(new Set((await Promise.all(writes)).map(({ code }) => code))).toEqual(new Set(['STORE_BUSY']));
  });
});

test('an open store does not keep the process alive', async () => {
  const { stdout } = await execa(
    ...nodeScript(`
      const store = await forerun.TupleStore.open('${server.newAddress()}');
      await store.appendAll([{ job: 'etl', run: { seconds: 1 } }]);
      await store.read('etl');
      // The pool drops an idle connection after 10 s, so a process that is alive at 5 s is held by one.
      setTimeout(() => console.log('held'), 5000).unref();`),
  );
  expect(stdout).toBe('');
});

test('closing ends the reads and the bulk append that are under way', async () => {
  const { stdout } = await execa(
    ...nodeScript(`
      const store = await forerun.TupleStore.open('${server.newAddress()}', { timeoutSeconds: 1e6 });
      await new Promise((staging) => store.appendAll((async function* () {
        staging();
        await new Promise(() => {});
      })()));
      const reads = Promise.allSettled(Array.from({ length: 20 }, () => store.read('etl')));
      await store.close();
      console.log((await reads).at(-1).reason.code);`),
    { timeout: 60_000 },
  );
  expect(stdout).toBe('STORE_CLOSED');
});

test('a local store can be copied in', async () => {
  const [local, shared] = [await open(':memory:'), await open(server.newAddress())];
  await local.append('etl', { time: 1, seconds: 2, signals: { 'a\\"{,}': 1 } });
  await local.appendSamples('NULL', [{ time: 1, io: 0 }]);
  await local.appendEvent('NULL', {
    type: 'move',
    time: 1,
    from: 'a',
    to: 'b',
    reason: 'long '.repeat(9000),
  });
  expect(await shared.copyFrom(local)).toEqual({ added: 2, known: 0 });
  expect(await shared.copyFrom(local)).toEqual({ added: 0, known: 2 });
  expect(await shared.read('etl')).toEqual(await local.read('etl'));
  expect(await shared.workloads()).toEqual(await local.workloads());
  expect(await shared.readEvents('NULL')).toEqual(await local.readEvents('NULL'));
});

test('in the example, a new host predicts its first run and sees the other host', async () => {
  const FORERUN_STORE = server.newAddress();
  const first = await example('postgres.ts', { FORERUN_STORE, HOST_NAME: 'a' });
  const second = await example('postgres.ts', { FORERUN_STORE, HOST_NAME: 'b' });
  expect(first.stdout).toMatch(/^2 MB: predicted nothing/);
  expect(second.stdout).toMatch(/^2 MB: predicted \d/);
  expect(second.stdout.match(/(?<= s on )\w+/g).sort()).toEqual(['a', 'b']);
});
