// `npm run bench -- NAME [ARGUMENTS]` runs bench/NAME.ts. With no name it runs the quick ones that need only Node.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';

const SELF_CONTAINED = [
  'run-time',
  'startup',
  'pipelines',
  'advice-speed',
  'scheduling-decision',
  'extender',
];

const names = readdirSync('bench').flatMap((file) => /^(.+)\.ts$/.exec(file)?.[1] ?? []);
const [name, ...args] = process.argv.slice(2);
if (name !== undefined && !names.includes(name)) {
  console.error(`There is no benchmark ${name}. Choose from: ${names.join(', ')}`);
  process.exit(2);
}
for (const each of name === undefined ? SELF_CONTAINED : [name]) {
  const { status } = spawnSync(process.execPath, ['--import', 'tsx', `bench/${each}.ts`, ...args], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
}
if (name === undefined) console.log(`\nRun any one with: npm run bench -- ${names.join('|')}`);
