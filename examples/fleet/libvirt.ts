// Takes one sample of a domain, then live-migrates it over the connection between the two daemons.
//   FROM_URI=qemu:///system TO_URI=qemu+ssh://kvm-2/system npx tsx examples/fleet/libvirt.ts DOMAIN
import { collectDomain, LiveMigrationMover } from 'forerun/libvirt';
import { setting, untilStopped } from './settings.js';

const signal = untilStopped();
const hosts = { from: setting('FROM_URI'), to: setting('TO_URI') };
const [workload = ''] = process.argv.slice(2);

const { value: sample } = await collectDomain(workload, { uri: hosts.from, stepSeconds: 1, signal }).next();
console.log(JSON.stringify(sample));

// An Agent or a Rebalancer makes this call for each move that it plans.
const mover = new LiveMigrationMover({ hosts, flags: ['--p2p', '--tunnelled'] });
await mover.move({ workload, from: 'from', to: 'to', reason: 'asked for' }, { signal });
console.log(`${workload} has moved`);
