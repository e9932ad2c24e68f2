const STOPPING: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT', 'SIGTERM'];
export const RELAYED: NodeJS.Signals[] = [...STOPPING, 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'];
/** For a sender that signals the processes of a group or a service one after another. */
const SETTLE_MS = 30;

/** Hands the signals that this process gets to `relay`, until the function it returns is called. */
export function relaySignals(relay: (signal: NodeJS.Signals) => void, onStopSignal: () => void): () => void {
  if (process.platform === 'win32') {
    // The console gives Ctrl-C to every process attached to it.
    process.on('SIGINT', onStopSignal);
    return () => void process.off('SIGINT', onStopSignal);
  }
  const settling = new Set<NodeJS.Signals>();
  const listener = (signal: NodeJS.Signals): void => {
    if (STOPPING.includes(signal)) onStopSignal();
    if (!settling.has(signal)) setTimeout(() => settling.delete(signal) && relay(signal), SETTLE_MS);
    settling.add(signal);
  };
  for (const signal of RELAYED) process.on(signal, listener);
  return () => {
    for (const signal of RELAYED) process.off(signal, listener);
    settling.clear();
  };
}
