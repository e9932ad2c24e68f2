import { expect, it } from 'vitest';
import * as bullmq from '../../src/adapters/bullmq/index.js';
import { kedaHandler } from '../../src/adapters/keda/index.js';
import * as kubernetes from '../../src/adapters/kubernetes/index.js';
import * as libvirt from '../../src/adapters/libvirt/index.js';
import { NovaMover } from '../../src/adapters/openstack/index.js';
import * as forerun from '../../src/index.js';

const scheduler = new forerun.Scheduler({ now: Date.now });
const anyForerun = { predict: () => undefined };
const classes = [
  'Agent',
  'Affinity',
  'ApplicationModels',
  'CpuSetMover',
  'HorizonClassifier',
  'LevelAnalyzer',
  'Monitor',
  'MovingAverageAnalyzer',
  'Rebalancer',
  'Scheduler',
  'VoteAnalyzer',
];

it.each(
  Object.entries({
    ...Object.fromEntries(classes.map((name) => [name, (odd) => new forerun[name](odd)])),
    "an agent's scheduler": (odd) => new forerun.Agent({ scheduler: odd }),
    "an agent's forecasts": (odd) => new forerun.Agent({ forecasts: odd }),
    'a search': (odd) => new forerun.HorizonClassifier({ search: odd }),
    fit: (odd) => new forerun.HorizonClassifier().fit([], odd),
    step: (odd) => new forerun.Rebalancer({ scheduler }).step(odd),
    collectHost: (odd) => forerun.collectHost(odd),
    processTrees: (odd) => forerun.processTrees(odd),
    recordUsage: (odd) => forerun.recordUsage({}, 'etl', [], odd),
    replayUsage: (odd) => forerun.replayUsage([], odd),
    simulateCluster: (odd) => forerun.simulateCluster(odd),
    withForerun: (odd) => bullmq.withForerun(anyForerun, () => 1, odd),
    queueBacklog: (odd) => bullmq.queueBacklog(anyForerun, {}, odd),
    kedaHandler: (odd) => kedaHandler(() => undefined, odd),
    schedulerExtender: (odd) => kubernetes.schedulerExtender(scheduler, odd),
    connect: (odd) => kubernetes.KubernetesCluster.connect(odd),
    libvirtDomains: (odd) => libvirt.libvirtDomains(odd),
    LiveMigrationMover: (odd) => new libvirt.LiveMigrationMover(odd),
    NovaMover: (odd) => new NovaMover(odd),
  }),
)('%s refuses a setting that it does not know', async (_, call) => {
  await expect((async () => call({ mistyped: 1 }))()).rejects.toThrow('has no option "mistyped"');
});
