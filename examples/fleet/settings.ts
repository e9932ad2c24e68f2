/** A setting from the environment. No address has a default, so an example reaches only what you name. */
export function setting(name: string): string {
  const value = process.env[name];
  if (value) return value;
  console.error(`Set ${name} to run this example`);
  process.exit(2);
}

/** Aborts on Ctrl-C or SIGTERM. */
export function untilStopped(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort());
  return controller.signal;
}

/** This machine only, unless LISTEN_HOST says otherwise: in a pod, set it to 0.0.0.0. */
export const listenHost = process.env.LISTEN_HOST ?? '127.0.0.1';
