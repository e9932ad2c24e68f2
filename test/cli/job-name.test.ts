import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jobNameOf } from '../../src/jobs/command/job-name.js';
import { scratchFolder } from '../support/folders.js';

test.each([
  ['./bin/etl.sh --password secret', 'etl.sh'],
  ['curl FILE', 'curl'],
  ['/usr/bin/python3.12 -u FILE secret', 'load.py'],
  ['python -m tools.load secret', 'tools.load'],
  ['env TOKEN=secret nice node FILE', 'load.py'],
  ['env TOKEN=secret', 'env'],
  ['sudo -p secret backup', 'sudo'],
  ['bash -c FILE', 'bash'],
  ['node secret', 'node'],
  ['java -Xmx2g -jar FILE', 'load.py'],
])('%s is named %s', (command, name) => {
  const file = join(scratchFolder({ 'load.py': '' }), 'load.py');
  expect(jobNameOf(command.split(' ').map((part) => (part === 'FILE' ? file : part)))).toBe(name);
});
