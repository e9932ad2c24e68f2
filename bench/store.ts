// How fast runs are stored, and how much that disturbs the jobs being timed.
// npm run bench -- store [burst] [speed] [import] [--only SQLite|PostgreSQL] [--library OTHER/dist/index.js]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { packageFile } from '../src/system/package-file.js';
import { workFolder } from './probes/folder.js';
import { startPostgres } from './store/servers.js';

type Figures = Record<string, number>;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string' },
    library: { type: 'string', default: packageFile('dist/index.js') },
    rows: { type: 'string', default: '1000000' },
  },
});
const folder = workFolder();

/** Starts a worker for each task on one store, and gives their figures. A bystander ends with the first task. */
async function measure(address: string, ...tasks: string[]): Promise<Figures[]> {
  const library = pathToFileURL(resolve(flags.library)).href;
  const workers = tasks.map((task) =>
    fork(new URL('store/worker.js', import.meta.url), [library, address, ...task.split(' ')], {
      execArgv: [],
      env: { ...process.env, XDG_STATE_HOME: folder },
    }),
  );
  const exits = workers.map((worker) => once(worker, 'exit'));
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  const answers = workers.map((worker) => (worker.send('start'), once(worker, 'message')));
  await answers[0];
  workers[tasks.indexOf('bystander')]?.send('stop');
  await Promise.all(exits);
  return (await Promise.all(answers)).map(([figures]) => figures as Figures);
}

const PARTS: Record<string, (newAddress: () => string) => Promise<Record<string, Figures>>> = {
  async burst(newAddress) {
    const rows: Record<string, Figures> = {};
    for (const task of ['bare 1000', 'burst 1000', 'bare 10000', 'burst 10000', 'predict'])
      rows[task] = (await measure(newAddress(), task))[0]!;
    return rows;
  },
  async speed(newAddress) {
    const rows: Record<string, Figures> = {};
    for (const call of ['append', 'record', 'run']) {
      const total = async (processes: number, callers: number): Promise<number> =>
        (await measure(newAddress(), ...Array<string>(processes).fill(`${call} ${callers}`))).reduce(
          (sum, { perSecond }) => sum + perSecond!,
          0,
        );
      rows[`${call} a second`] = {
        'one by one': await total(1, 1),
        '64 at once': await total(1, 64),
        'six processes': await total(6, 1),
        'six, 64 at once': await total(6, 64),
      };
    }
    return rows;
  },
  async import(newAddress) {
    const [importer, bystander] = await measure(newAddress(), `import ${flags.rows}`, 'bystander');
    return { [`import of ${flags.rows}`]: importer!, 'appends meanwhile': bystander! };
  },
};

async function report(name: string, newAddress: () => string): Promise<void> {
  for (const part of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
    const rows = await PARTS[part]!(newAddress);
    for (const row of Object.values(rows)) for (const key in row) row[key] = Math.round(row[key]!);
    console.log(`${name}: ${part}`);
    console.table(rows);
  }
}

let files = 0;
if (flags.only !== 'PostgreSQL') await report('SQLite', () => join(folder, `${++files}.db`));
if (flags.only !== 'SQLite') {
  const postgres = await startPostgres();
  await report('PostgreSQL', postgres.newAddress).finally(postgres.stop);
}
