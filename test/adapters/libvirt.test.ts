import { chmodSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import {
  collectDomain,
  libvirtDomains,
  LiveMigrationMover,
  VcpuPinMover,
} from '../../src/adapters/libvirt/index.js';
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

test('an empty URI, which virsh would take for its default daemon, is refused', () => {
  expect(() => libvirtDomains({ uri: '' })).toThrow(/uri must be a libvirt URI/);
  expect(() => collectDomain('db', {})).toThrow(/uri must be a libvirt URI/);
  expect(() => new LiveMigrationMover({ hosts: { a: '' } })).toThrow(/hosts.a must be a libvirt URI/);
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
