import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hostOf, parseQuantity, workloadOf } from '../../../src/adapters/kubernetes/describe.js';
import { selects } from '../../../src/adapters/kubernetes/objects.js';

const podOf = (kind, name, { spec, ...metadata } = {}) => ({
  metadata: {
    name: 'p',
    namespace: 'n',
    ownerReferences: [{ kind, name, uid: 'u', controller: true }],
    ...metadata,
  },
  spec,
});
const wanting = (cpu, more) => ({ resources: { requests: { cpu } }, ...more });

test('quantities are read as Kubernetes writes them', () => {
  const known = {
    '250m': 0.25,
    '.5': 0.5,
    '1.5Gi': 1.5 * 2 ** 30,
    '1e3': 1000,
    '1E': 1e18,
    '129M': 129e6,
    '5n': 5e-9,
  };
  for (const [text, value] of Object.entries(known)) expect(parseQuantity(text)).toBe(value);
  for (const text of ['', 'm', '-1', '1X', '1mi', '1e999', null]) expect(parseQuantity(text)).toBeUndefined();
  fc.assert(
    fc.property(fc.nat(), (count) => parseQuantity(`${count * 1024}Ki`) === parseQuantity(`${count}Mi`)),
  );
});

test('requests count sidecars throughout and init containers at their peak', () => {
  const cpuOf = (spec) => workloadOf(podOf('Job', 'j', { spec })).requests.cpu;
  const [containers, sidecar] = [
    [wanting('1'), wanting('500m'), {}],
    wanting('1', { restartPolicy: 'Always' }),
  ];
  expect(cpuOf({ containers, initContainers: [wanting('2'), sidecar], overhead: { cpu: '250m' } })).toBe(
    2.75,
  );
  expect(cpuOf({ containers, initContainers: [sidecar, wanting('2')] })).toBe(3);
  expect(cpuOf({ containers, ...wanting('8') })).toBe(8);
  expect(cpuOf({ containers: [{}] })).toBeUndefined();
});

test('pods of one Deployment or CronJob are of one kind', () => {
  expect(workloadOf(podOf('ReplicaSet', 'web-5d4f', { labels: { 'pod-template-hash': '5d4f' } })).kind).toBe(
    'n/web',
  );
  expect(workloadOf(podOf('Job', 'report-29384756')).kind).toBe('n/report');
  expect(workloadOf(podOf('Node', 'node-1')).kind).toBeUndefined();
});

test.each([
  [false, podOf('ReplicaSet', 'a')],
  [false, podOf('Job', 'a', { annotations: { 'forerun/movable': 'true' } })],
  [true, podOf('Job', 'a')],
  [true, podOf('ReplicaSet', 'a', { annotations: { 'forerun/movable': 'false' } })],
  [true, podOf('DaemonSet', 'a', { annotations: { 'forerun/movable': 'true' } })],
  [true, podOf('ReplicaSet', 'a', { ownerReferences: [] })],
  [true, podOf('ReplicaSet', 'a', { spec: { volumes: [{ emptyDir: {} }] } })],
  [
    true,
    podOf('ReplicaSet', 'a', {
      spec: { topologySpreadConstraints: [{ whenUnsatisfiable: 'DoNotSchedule' }] },
    }),
  ],
  [
    true,
    podOf('ReplicaSet', 'a', {
      spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{}] } } },
    }),
  ],
  [true, podOf('ReplicaSet', 'a', { spec: { priority: 2e9 } })],
])('pinned is %s for case %#', (pinned, pod) => {
  expect(workloadOf(pod).pinned).toBe(pinned);
});

test('pods of another scheduler are pinned, and tainted nodes are no destination', () => {
  expect(workloadOf(podOf('ReplicaSet', 'a', { spec: { schedulerName: 'other' } }), 'forerun').pinned).toBe(
    true,
  );
  const tainted = (effect) => hostOf({ metadata: { name: 'a' }, spec: { taints: [{ effect }] } }).cordoned;
  expect([tainted('NoSchedule'), tainted('PreferNoSchedule')]).toEqual([true, false]);
});

test.each([
  [true, 'zone', 'In', ['a', 'b']],
  [false, 'zone', 'NotIn', ['a']],
  [true, 'gpu', 'NotIn', ['a']],
  [false, 'constructor', 'Exists'],
  [false, 'zone', 'DoesNotExist'],
  [true, 'cores', 'Gt', ['9']],
  [false, 'cores', 'Lt', ['9']],
])('node affinity gives %s for %s %s', (expected, key, operator, values) => {
  const required = { nodeSelectorTerms: [{}, { matchExpressions: [{ key, operator, values }] }] };
  const spec = { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } } };
  expect(selects({ spec }, { metadata: { name: 'n', labels: { zone: 'a', cores: '16' } } })).toBe(expected);
});
