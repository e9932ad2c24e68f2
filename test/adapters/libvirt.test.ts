import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import {
  collectDomain,
  libvirtDomains,
  LiveMigrationMover,
  VcpuPinMover,
} from '../../src/adapters/libvirt/index.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const UUID = '336df552-5faa-4eb0-9ab6-1cb2ac1a6097';
const uri = 'test:///default';
const MOVE = { workload: 'db', from: 'a', to: 'b', reason: 'crowded' };

/** Leaves only this script, if any, to be found as virsh. */
function useVirsh(script) {
  const folder = scratchFolder(script ? { virsh: `#!/bin/sh\n${script}` } : {});
  if (script) chmodSync(`${folder}/virsh`, 0o755);
  vi.stubEnv('PATH', folder);
  onTestFinished(() => vi.unstubAllEnvs());
  return folder;
}

test.each(['', ' ', undefined, null])(
  'the URI %j, for which virsh would use its default daemon, is refused',
  (uri) => {
    useVirsh();
    expect(() => libvirtDomains({ uri })).toThrow(/uri must be a libvirt URI/);
    expect(() => collectDomain('db', { uri })).toThrow(/uri must be a libvirt URI/);
    expect(() => new VcpuPinMover({ uri, hosts: { a: [0] } })).toThrow(/uri must be a libvirt URI/);
    expect(() => new LiveMigrationMover({ hosts: { a: uri } })).toThrow(/hosts.a must be a libvirt URI/);
  },
);

test('forerun agent calls virsh only with a URI that it was given', async () => {
  const log = `${useVirsh('echo "$2" >> "$0.log"')}/virsh.log`;
  const agent = (...flags) => cli(['agent', '--count', '1', ...flags]);
  for (const [flags, message] of [
    [['--libvirt', ''], '--libvirt must be a libvirt URI'],
    [['--libvirt', uri, '--migrate-to', 'b= '], '--migrate-to must be a libvirt URI'],
  ])
    expect(await agent(...flags)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
  expect(existsSync(log)).toBe(false);
  expect((await agent('--libvirt', uri)).exitCode).toBe(0);
  expect(new Set(readFileSync(log, 'utf8').trim().split('\n'))).toEqual(new Set([`--connect=${uri}`]));
});

test('bad moves and signals are named before virsh is looked for', async () => {
  useVirsh();
  const signal = new AbortController();
  const migrator = new LiveMigrationMover({ hosts: { a: uri, b: `${uri}-2`, alias: uri } });
  const pinner = new VcpuPinMover({ uri, hosts: { b: [0] } });
  expect(() => collectDomain('db', { uri, signal })).toThrow(/signal must be an AbortSignal/);
  await expect(libvirtDomains({ uri }).read({ signal })).rejects.toThrow(/signal must be an AbortSignal/);
  for (const mover of [migrator, pinner]) {
    await expect(mover.move(MOVE, { signal })).rejects.toThrow(/signal must be an AbortSignal/);
    await expect(mover.move({ ...MOVE, to: 'c' })).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(mover.move(MOVE)).rejects.toThrow(/install libvirt-clients/);
  }
  await expect(migrator.move({ ...MOVE, to: 'alias' })).rejects.toThrow(/there already/);
});

test('pinning that fails halfway is undone', async () => {
  const folder = useVirsh(`case "$3" in
    list) echo '${UUID} 1 db' ;;
    echo*) printf '=${UUID} 0   0\\n 1   2-3\\n' ;;
    emulatorpin*) echo 0-3 ;;
    *) echo "$3" >> "$0.log"; echo 'error: Permission denied' >&2 ;;
  esac`);
  await expect(new VcpuPinMover({ uri, hosts: { b: [0] } }).move(MOVE)).rejects.toThrow(
    /CPUs 0: Permission denied/,
  );
  expect(readFileSync(`${folder}/virsh.log`, 'utf8').replaceAll(`${UUID} `, '').split('\n')[1]).toBe(
    'vcpupin 0 0 --live;vcpupin 1 2,3 --live;emulatorpin 0,1,2,3 --live;echo',
  );
});
