import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jobNameOf } from '../../../src/jobs/command/job-name.js';
import { scratchFolder } from '../../support/folders.js';

test.each([
  ['./bin/etl.sh --password secret', 'etl.sh'],
  ['curl FILE', 'curl'],
  ['/usr/bin/python3.12 -u FILE secret', 'load.py'],
  ['python -m tools.load secret', 'tools.load'],
  ['env TOKEN=secret nice node FILE', 'load.py'],
  ['env TOKEN=secret', 'job'],
  ['sudo -p secret backup', 'backup'],
  ['bash -eo pipefail FILE', 'load.py'],
  ['sh secret', 'job'],
  ['nice -n 10 ionice -c3 flock -n -w 5 /run/lock timeout --signal KILL 2h xz big', 'xz'],
  ['sudo -Eu postgres -- pg_dump', 'pg_dump'],
  ['flock /run/lock -c ./backup', 'backup'],
  ['node secret', 'node'],
  ['java -Xmx2g -jar FILE', 'load.py'],
])('%s is named %s', (command, name) => {
  const file = join(scratchFolder({ 'load.py': '' }), 'load.py');
  expect(jobNameOf(command.split(' ').map((part) => (part === 'FILE' ? file : part)))).toBe(name);
});

test.each([
  ['sort --key secret | load', 'sort'],
  ['set -e; cd "/my data" && TOKEN="a secret" exec ./bin/etl.sh 2>&1', 'etl.sh'],
  ['TOKEN=$(cat secret) nice "$HOME/bin/sync" > log', 'sync'],
  ['for each in secret; do gzip $each; done', 'gzip'],
  ['A=(secret); B=$(a $(b) secret); sort', 'sort'],
  ['< secret sort', 'sort'],
  ['echo "secret; rm" | $PAGER', 'job'],
])('the shell line %s is named %s', (line, name) => {
  expect(jobNameOf(['bash', '-lc', line, 'secret'])).toBe(name);
});
