import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

const PROGRAM = `
  import { Forerun, Scheduler, TupleStore } from 'forerun';
  import { withForerun } from 'forerun/bullmq';
  import { kedaHandler } from 'forerun/keda';
  import { KubernetesCluster } from 'forerun/kubernetes';
  import { NovaMover } from 'forerun/openstack';
  import { registerMetrics } from 'forerun/prometheus';

  const forerun = await Forerun.open({ store: 'runs.db', probe: false });
  await forerun.record('etl', { seconds: 2 });
  kedaHandler(() => undefined);
  const uses = [
    KubernetesCluster.connect({ scheduler: new Scheduler({ now: Date.now }), kubeconfig: 'no-such-file' }),
    withForerun(forerun, () => 1)({}),
    TupleStore.open('postgres:///work?host=' + encodeURIComponent(process.cwd())),
    registerMetrics(forerun),
  ];
  const errors = (await Promise.allSettled(uses)).map(({ reason }) => [reason.code, reason.message]);
  console.log(JSON.stringify({ runs: (await forerun.predict('etl')).runs, errors }));
  await forerun.close();`;

test('with no optional peer the core works, and each adapter says what to install', async () => {
  const folder = scratchFolder({ 'main.mjs': PROGRAM });
  for (const part of ['dist', 'package.json'])
    cpSync(join(root, part), join(folder, 'node_modules/forerun', part), { recursive: true });
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
    mkdirSync(dirname(join(folder, 'node_modules', name)), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name), 'junction');
  }
  const { stdout } = await execa(process.execPath, ['main.mjs'], { cwd: folder, env: { NODE_PATH: '' } });
  const errors = Object.keys(manifest.peerDependencies).map((name) => [
    'MISSING_PEER',
    expect.stringContaining(`npm install ${name}`),
  ]);
  expect(JSON.parse(stdout)).toEqual({ runs: 1, errors });
});
