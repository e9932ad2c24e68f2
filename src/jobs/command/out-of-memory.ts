import { fieldOf, readText } from '../../system/kernel-files.js';

/** A large process takes seconds to die. A kill long before the job's end was somebody else's. */
const WINDOW_MS = 5000;

const killCount = (): number | undefined => fieldOf(readText('/proc/vmstat'), 'oom_kill');

/**
 * Follows the kernel's count of out-of-memory kills, which includes those at a cgroup's limit. The function that it
 * returns stops that, and tells whether there was one in the last 5 to 10 s: undefined where the system does not say.
 */
export function watchMemoryKills(): () => boolean | undefined {
  let earlier = killCount();
  let later = earlier;
  const timer = setInterval(() => ([earlier, later] = [later, killCount()]), WINDOW_MS).unref();
  return () => {
    clearInterval(timer);
    return earlier === undefined ? undefined : (killCount() ?? earlier) > earlier;
  };
}
