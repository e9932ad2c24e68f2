import { expect, test } from 'vitest';
import { CREDENTIAL, SERVER, startCloud } from '../adapters/openstack/cloud.js';
import { example } from './examples.js';

test('the example migrates a server', async () => {
  const env = {
    OS_AUTH_URL: `${(await startCloud()).url}/identity/v3`,
    OS_APPLICATION_CREDENTIAL_ID: CREDENTIAL.id,
    OS_APPLICATION_CREDENTIAL_SECRET: CREDENTIAL.secret,
  };
  expect((await example('openstack.ts', env, [SERVER, 'a', 'b'])).stdout).toBe(`${SERVER} is active on b`);
});
