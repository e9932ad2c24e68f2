// Live-migrates one server and waits for the outcome. It reads the variables of an application credential's openrc.
//   npx tsx examples/fleet/openstack.ts SERVER_ID FROM_HOST TO_HOST
import { NovaMover } from 'forerun/openstack';
import { setting, untilStopped } from './settings.js';

const mover = new NovaMover({
  authUrl: setting('OS_AUTH_URL'),
  credential: {
    id: setting('OS_APPLICATION_CREDENTIAL_ID'),
    secret: setting('OS_APPLICATION_CREDENTIAL_SECRET'),
  },
  region: process.env.OS_REGION_NAME,
});

// A Rebalancer makes this call for each move that its scheduler plans.
const [workload = '', from = '', to = ''] = process.argv.slice(2);
const { host } = await mover.move({ workload, from, to, reason: 'asked for' }, { signal: untilStopped() });
console.log(`${workload} is active on ${host}`);
