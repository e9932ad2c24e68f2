import { randomUUID } from 'node:crypto';
import { chownSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { readText } from '../../../src/system/kernel-files.js';
import { findProgram, serverFolder, startServer } from './process.js';

/** As root, libvirtd would make cgroups, mount namespaces and firewall rules. A session daemon cannot. */
const USER = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

/** Without these, the destination of a migration would listen on every interface. */
export const TUNNELLED = ['--p2p', '--tunnelled'];

// The guests are boot sectors of 16-bit x86 code.
/** cli; hlt; jump back to the hlt */
const HALT = [0xfa, 0xf4, 0xeb, 0xfd];
/** Has the BIOS read a sector to 8000h: mov ax, 0201h; mov bx, 8000h; mov cx, 1; mov dx, 80h; int 13h */
const READ = [0xb8, 0x01, 0x02, 0xbb, 0x00, 0x80, 0xb9, 0x01, 0x00, 0xba, 0x80, 0x00, 0xcd, 0x13];
const JUMP = 0xeb;
const PROGRAMS = { idle: HALT, busy: [JUMP, -2], reader: [...READ, JUMP, -2 - READ.length] };
const BALLAST_MIB = 128;
const DISK_BYTES = 2 ** 20;
const BOOT_SIGNATURE = { offset: 510, bytes: [0x55, 0xaa] };

function ownedFolder(name) {
  const folder = serverFolder(name);
  if (USER) chownSync(folder.path, USER.uid, USER.gid);
  return folder;
}

/** An unprivileged libvirtd on a Unix socket. Guests are emulated and have no network. */
export async function startLibvirt() {
  const folder = ownedFolder('libvirt');
  const home = folder.path;
  const settings = {
    // By this, libvirt tells that two daemons are two hosts.
    'libvirtd.conf': `host_uuid = "${randomUUID()}"\nlisten_tls = 0\nlisten_tcp = 0\nauth_unix_rw = "none"\n`,
    'qemu.conf': `security_driver = "none"\nnamespaces = []\ncgroup_controllers = []\nstdio_handler = "file"\n`,
  };
  mkdirSync(join(home, 'libvirt'), { mode: 0o700 });
  if (USER) chownSync(join(home, 'libvirt'), USER.uid, USER.gid);
  for (const [name, text] of Object.entries(settings)) writeFileSync(join(home, 'libvirt', name), text);
  const env = {
    PATH: '/usr/sbin:/usr/bin',
    HOME: home,
    XDG_CONFIG_HOME: home,
    XDG_CACHE_HOME: join(home, 'cache'),
    XDG_RUNTIME_DIR: join(home, 'run'),
    DBUS_SESSION_BUS_ADDRESS: `unix:path=${home}/no-bus`,
    DBUS_SYSTEM_BUS_ADDRESS: `unix:path=${home}/no-bus`,
  };
  const uri = `qemu+unix:///session?socket=${home}/run/libvirt/libvirt-sock`;
  const virsh = async (...args) =>
    (
      await execa(findProgram('virsh'), ['-q', '-c', uri, ...args], {
        timeout: 120_000,
        env: { LC_ALL: 'C' },
      })
    ).stdout.trim();
  const stopDaemon = await startServer('libvirtd', [], () => virsh('uri'), { env, cwd: home, ...USER });

  const run = join(home, 'run/libvirt/qemu/run');
  const pidOf = (name) => Number(/ pid='(\d+)'/.exec(readFileSync(join(run, `${name}.xml`), 'utf8'))[1]);

  /** Guests outlive their daemon, so they are ended by the ids that it wrote down. */
  function killGuests() {
    for (const file of readdirSync(run).filter((name) => name.endsWith('.pid') && name !== 'driver.pid'))
      process.kill(Number(readFileSync(join(run, file), 'utf8')), 'SIGKILL');
  }

  /** Loaded into a guest's memory, so that migrating it takes time. Pages of zeros would be skipped. */
  function ballastFile() {
    const file = join(home, 'ballast');
    writeFileSync(file, Buffer.alloc(BALLAST_MIB * 2 ** 20, 1));
    return file;
  }

  return {
    uri,
    virsh,
    pidOf,
    /** The distinct CPU lists of a guest's vCPUs and main thread. Without cgroups, libvirt can pin no others. */
    cpusOfThreads(name) {
      const tasks = `/proc/${pidOf(name)}/task`;
      const statuses = readdirSync(tasks).map((thread) => readText(`${tasks}/${thread}/status`));
      const pinnable = statuses.filter(
        (status) => /^Name:\tCPU /.test(status) || status?.includes(`\nPid:\t${pidOf(name)}\n`),
      );
      return [...new Set(pinnable.join().match(/(?<=Cpus_allowed_list:\t).*/g))];
    },
    /** Defines and starts a guest that runs one of `PROGRAMS`. */
    async boot(name, program, { vcpus = 1, transient = false, writable = false, ballast = false } = {}) {
      const [disk, definition] = ['img', 'xml'].map((ending) => join(home, `${randomUUID()}.${ending}`));
      const image = Buffer.alloc(DISK_BYTES);
      image.set(PROGRAMS[program]);
      image.set(BOOT_SIGNATURE.bytes, BOOT_SIGNATURE.offset);
      writeFileSync(disk, image);
      if (USER) chownSync(disk, USER.uid, USER.gid);
      writeFileSync(
        definition,
        domainXml({ name, disk, vcpus, writable, ballast: ballast && ballastFile() }),
      );
      await virsh(transient ? 'create' : 'define', definition);
      if (!transient) await virsh('start', `--domain=${name}`);
    },
    /** Ends and forgets every guest. */
    async clear() {
      for (const id of (await virsh('list', '--uuid')).match(/\S+/g) ?? []) await virsh('destroy', id);
      for (const id of (await virsh('list', '--all', '--uuid')).match(/\S+/g) ?? [])
        await virsh('undefine', id);
    },
    async stop() {
      try {
        killGuests();
      } finally {
        await stopDaemon();
        folder.remove();
      }
    },
  };
}

/** Without shared storage, libvirt migrates a domain only if its disk is read-only. */
function domainXml({ name, disk, vcpus, writable, ballast }) {
  return `<domain type="qemu" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
  <name>${name}</name>
  <memory unit="MiB">${ballast ? BALLAST_MIB + 32 : 16}</memory>
  <vcpu>${vcpus}</vcpu>
  <os><type arch="x86_64" machine="pc">hvm</type></os>
  <devices>
    <disk type="file"><driver name="qemu" type="raw"/><source file="${disk}"/><target dev="vda" bus="virtio"/>${writable ? '' : '<readonly/>'}</disk>
    <controller type="usb" model="none"/>
    <memballoon model="virtio"/>
  </devices>
  ${ballast ? `<qemu:commandline><qemu:arg value="-device"/><qemu:arg value="loader,file=${ballast},addr=0x1000000,force-raw=on"/></qemu:commandline>` : ''}
</domain>`;
}
