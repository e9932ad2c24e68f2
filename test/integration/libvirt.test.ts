import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { allowedCpus } from '../../src/act/cpu-sets.js';
import {
  collectDomain,
  libvirtDomains,
  LiveMigrationMover,
  VcpuPinMover,
} from '../../src/adapters/libvirt/index.js';
import { scratchFolder } from '../support/folders.js';
import { failureOf } from '../support/http.js';
import { eventually, example } from './examples.js';
import { startLibvirt, TUNNELLED } from './servers/libvirt.js';

const ODD_NAME = `-é 'a'; "b" $c`;
const MEBIBYTE = 2 ** 20;
const error = (code, text) => ({ code, message: expect.stringContaining(text) });

let a, b;
beforeAll(async () => {
  a = await startLibvirt();
  b = await startLibvirt();
});
afterEach(() => Promise.all([a.clear(), b.clear()]));
afterAll(() => Promise.all([a?.stop(), b?.stop()]));

const namesOn = async (host, ...filters) =>
  (await host.virsh('list', '--name', ...filters)).split('\n').filter(Boolean);

describe('sampling', () => {
  test('gives the CPU time that the kernel counted, and ends with the domain', async () => {
    await a.boot(ODD_NAME, 'reader');
    const kernelSeconds = () => {
      const fields = readFileSync(`/proc/${a.pidOf(ODD_NAME)}/stat`, 'utf8')
        .split(') ')
        .at(-1)
        .split(' ');
      return (Number(fields[11]) + Number(fields[12])) / 100;
    };
    const samples = collectDomain(ODD_NAME, { uri: a.uri, stepSeconds: 1 });
    // Past the firmware's own reading of the boot sector.
    while (!((await samples.next()).value.io > 5000));
    const [start, before] = [performance.now(), kernelSeconds()];
    const { value: sample } = await samples.next();
    const cores = (1000 * (kernelSeconds() - before)) / (performance.now() - start);
    expect(sample.cpu / cores).toSatisfy((ratio) => ratio > 0.5 && ratio < 2);
    expect(sample.waiting).toSatisfy((waiting) => waiting > 0 && waiting < 2);
    expect(sample.memory).toSatisfy((bytes) => bytes > 10 * MEBIBYTE && bytes < 1000 * MEBIBYTE);
    await a.clear();
    expect(await samples.next()).toMatchObject({ done: true });
    expect(await failureOf(collectDomain('nobody', { uri: a.uri }).next())).toMatchObject({
      code: 'NOT_FOUND',
    });
  });

  test('finds domains, and gives no use across a restart', async () => {
    const source = libvirtDomains({ uri: a.uri });
    expect(await source.read()).toEqual([]);
    await a.boot('db', 'idle', { vcpus: 2 });
    const found = { id: 'db', cpus: allowedCpus(), requests: { memory: 16 * MEBIBYTE }, pinned: false };
    expect(await source.read()).toEqual([found]);
    await a.virsh('suspend', 'db');
    expect(await source.read()).toMatchObject([{ pinned: true, use: { cpu: expect.any(Number) } }]);
    await a.virsh('destroy db; start db');
    expect(await source.read()).toEqual([found]);
  });
});

test('a daemon that hangs ends in the timeout or the abort', async () => {
  const socket = join(scratchFolder(), 'socket');
  const silent = createServer((connection) => connection.resume()).listen(socket);
  onTestFinished(() => void silent.close());
  const uri = `qemu+unix:///session?socket=${socket}`;
  expect(await failureOf(libvirtDomains({ uri, timeoutSeconds: 0.3 }).read())).toMatchObject({
    code: 'TIMEOUT',
  });
  const signal = AbortSignal.timeout(300);
  expect(await failureOf(collectDomain('db', { uri, signal }).next())).toBe(signal.reason);
});

describe('pinning', () => {
  const [first, second = first] = allowedCpus();
  const pin = (workload, to) =>
    new VcpuPinMover({ uri: a.uri, hosts: { left: [first], right: [second], missing: [8000] } }).move({
      workload,
      from: 'left',
      to,
    });

  test('moves every thread of the domain, and of no other', async () => {
    await a.boot('other', 'idle');
    // To virsh, this name is the other domain's id.
    const name = await a.virsh('domid', 'other');
    await a.boot(name, 'idle', { vcpus: 2 });
    await pin(name, 'left');
    expect(a.cpusOfThreads(name)).toEqual([String(first)]);
    await pin(name, 'right');
    expect(a.cpusOfThreads(name)).toEqual([String(second)]);
    const found = await libvirtDomains({ uri: a.uri }).read();
    expect(Object.fromEntries(found.map(({ id, cpus }) => [id, cpus]))).toEqual({
      [name]: [second],
      other: allowedCpus(),
    });

    expect(await failureOf(pin(name, 'missing'))).toMatchObject(error('MOVE_FAILED', '8000'));
    expect(a.cpusOfThreads(name)).toEqual([String(second)]);
    expect(await failureOf(pin('nobody', 'left'))).toMatchObject({ code: 'MOVE_REFUSED' });
  });
});

describe('live migration', () => {
  /** At a mebibyte a second, a guest with ballast takes two minutes. */
  const SLOWLY = [...TUNNELLED, '--bandwidth', '1'];
  const moverOf = (options) =>
    new LiveMigrationMover({
      hosts: { a: a.uri, b: b.uri, down: `${b.uri}-down` },
      flags: TUNNELLED,
      ...options,
    });
  const moveOf = (workload, from = 'a', to = 'b') => ({ workload, from, to, reason: 'crowded' });

  test('takes domains and their definitions to the other daemon, where the guest goes on', async () => {
    await a.boot('passing', 'idle', { transient: true });
    await a.boot(ODD_NAME, 'reader');
    const mover = moverOf();
    const moves = [ODD_NAME, 'passing'].map((name) => mover.move(moveOf(name)));
    expect(await Promise.all(moves)).toEqual([{ host: 'b' }, { host: 'b' }]);
    expect(await namesOn(a, '--all')).toEqual([]);
    expect(await namesOn(b, '--persistent')).toEqual([ODD_NAME]);
    expect(await namesOn(b, '--transient')).toEqual(['passing']);
    for await (const { io } of collectDomain(ODD_NAME, { uri: b.uri, stepSeconds: 0.2 })) if (io > 0) break;
    expect(await namesOn(b, '--state-running')).toHaveLength(2);
  });

  test('is made by the example', async () => {
    await a.boot('db', 'idle');
    const { stdout } = await example(
      'libvirt.ts',
      { PATH: process.env.PATH, FROM_URI: a.uri, TO_URI: b.uri },
      ['db'],
    );
    expect(stdout).toMatch(/^\{"time":\d+,"cpu":.*\}\ndb has moved$/);
    expect(await namesOn(b, '--state-running')).toEqual(['db']);
  });

  test('that is aborted, at any stage, leaves the domain running where it was', async () => {
    await a.boot('db', 'idle', { ballast: true });
    const staysPut = async () => {
      expect(await namesOn(a, '--state-running')).toEqual(['db']);
      expect(await namesOn(b, '--all')).toEqual([]);
    };
    const hasty = moverOf({ flags: SLOWLY, migrationSeconds: 0.001, timeoutSeconds: 120 });
    expect(await failureOf(hasty.move(moveOf('db')))).toMatchObject({ code: 'TIMEOUT' });
    await staysPut();

    const controller = new AbortController();
    const failure = failureOf(moverOf({ flags: SLOWLY, timeoutSeconds: 120 }).move(moveOf('db'), controller));
    await eventually(async () => expect(await a.virsh('domjobinfo', 'db')).toMatch(/Data processed/));
    expect(await namesOn(b)).toEqual(['db']);
    expect(await libvirtDomains({ uri: b.uri }).read()).toEqual([]);
    expect(await failureOf(moverOf().move(moveOf('db')))).toMatchObject(error('MOVE_REFUSED', 'another job'));
    controller.abort('enough');
    expect(await failure).toBe('enough');
    await staysPut();
  });

  test('blames the destination only for what is its fault', async () => {
    await a.boot('db', 'idle');
    await a.boot('local', 'idle', { writable: true });
    const failure = (...move) => failureOf(moverOf().move(moveOf(...move)));
    expect(await failure('db', 'a', 'down')).toMatchObject(error('MOVE_FAILED', 'sock-down'));
    expect(await failure('db', 'down', 'b')).toMatchObject(error('MOVE_REFUSED', 'sock-down'));
    expect(await failure('db', 'b', 'a')).toMatchObject(error('MOVE_REFUSED', 'not active on b'));
    expect(await failure('local')).toMatchObject(error('MOVE_REFUSED', 'Unsafe migration'));
    await a.virsh('suspend', 'db');
    expect(await failure('db')).toMatchObject(error('MOVE_REFUSED', 'it is paused'));
  });
});
