// How fast runs are stored, and how much that disturbs the jobs being timed.
// npm run bench -- store [burst] [speed] [six] [import] [--only SQLite|PostgreSQL] [--beside OTHER/dist/index.js]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { packageFile } from '../src/system/package-file.js';
import { workFolder } from './probes/folder.js';
import { startPostgres } from './store/servers.js';

type Figures = Record<string, number>;

/** A build of the library on a kind of store. */
interface Subject {
  build: string;
  newAddress: () => string;
}

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string' },
    beside: { type: 'string' },
    rows: { type: 'string', default: '1000000' },
  },
});
const folder = workFolder();

/** Starts a worker for each task on one store, and gives their figures. A bystander ends with the first task. */
async function measure({ build, newAddress }: Subject, ...tasks: string[]): Promise<Figures[]> {
  const [library, address] = [pathToFileURL(resolve(build)).href, newAddress()];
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

const PARTS: Record<string, (subject: Subject) => Promise<Record<string, Figures>>> = {
  async burst(subject) {
    const rows: Record<string, Figures> = {};
    for (const task of ['bare 1000', 'burst 1000', 'bare 10000', 'burst 10000', 'predict'])
      rows[task] = (await measure(subject, task))[0]!;
    return rows;
  },
  async speed(subject) {
    const rows: Record<string, Figures> = {};
    for (const call of ['append', 'record', 'run']) {
      const total = async (processes: number, callers: number): Promise<number> =>
        (await measure(subject, ...Array<string>(processes).fill(`${call} ${callers}`))).reduce(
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
  async six(subject) {
    const workers = await measure(subject, ...Array<string>(6).fill('run 1'));
    return {
      'six processes': { 'runs a second': workers.reduce((sum, { perSecond }) => sum + perSecond!, 0) },
    };
  },
  async import(subject) {
    const [importer, bystander] = await measure(subject, `import ${flags.rows}`, 'bystander');
    return { [`import of ${flags.rows}`]: importer!, 'appends meanwhile': bystander! };
  },
};

async function report(name: string, newAddress: () => string): Promise<void> {
  for (const part of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
    for (const build of [packageFile('dist/index.js'), ...(flags.beside ? [flags.beside] : [])]) {
      const rows = await PARTS[part]!({ build, newAddress });
      for (const row of Object.values(rows)) for (const key in row) row[key] = Math.round(row[key]!);
      console.log(`${name}: ${part}, ${build === flags.beside ? build : 'this build'}`);
      console.table(rows);
    }
  }
}

let files = 0;
if (flags.only !== 'PostgreSQL') await report('SQLite', () => join(folder, `${++files}.db`));
if (flags.only !== 'SQLite') {
  const postgres = await startPostgres();
  await report('PostgreSQL', postgres.newAddress).finally(postgres.stop);
}
