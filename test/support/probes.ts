/** A probe whose CPU time the test sets, and that counts its readings. */
export function fakeProbe(cpu = 0.1, seconds = 0.25) {
  const probe = {
    cpu,
    calls: 0,
    async measure() {
      probe.calls++;
      const times = { cpu: probe.cpu, memory: 0.1, disk: 0.1 };
      return {
        ...times,
        method: 'fake',
        backend: 'js',
        time: Date.now(),
        seconds,
        threads: 1,
        signals: { steal: 0 },
      };
    },
  };
  return probe;
}
