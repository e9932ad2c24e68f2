import { checkFunction } from './checks.js';
import { type ErrorCode, ForerunError, messageOf } from './errors.js';

const MOST_REMEMBERED = 100;

/** Tells the user's listeners of events and trouble. A listener that throws cannot fail a job. */
export class Notices<Event extends { type: string } = never> {
  readonly #listeners = new Set<(event: Event) => void>();
  readonly #onWarning: (warning: ForerunError) => void;

  constructor(onWarning = withoutRepeats(emitWarning)) {
    this.#onWarning = checkFunction('onWarning', onWarning);
  }

  /** Reports `cause` and what followed from it. `code` is for a cause that has none of ours. */
  warn(cause: unknown, consequence: string, code: ErrorCode = 'STORE_UNAVAILABLE'): void {
    const message = `${messageOf(cause)}; ${consequence}`;
    const warning = new ForerunError(cause instanceof ForerunError ? cause.code : code, message, { cause });
    // If that fails, there is nobody left to tell.
    settled(() => this.#onWarning(warning)).catch(() => undefined);
  }

  subscribe(listener: (event: Event) => void): () => void {
    this.#listeners.add(checkFunction('listener', listener));
    return () => void this.#listeners.delete(listener);
  }

  emit(event: Event): void {
    for (const listener of this.#listeners)
      this.guard(`a listener for ${event.type} events`, () => listener(event));
  }

  /** Calls the user's code, and turns its failure into a warning. */
  guard(name: string, call: () => unknown): void {
    settled(call).catch((error: unknown) => this.warn(error, `it was thrown by ${name}`, 'INVALID_ARGUMENT'));
  }
}

/** Calls at once, and rejects whether the call throws or rejects. */
async function settled(call: () => unknown): Promise<unknown> {
  return call();
}

type Warn = (warning: ForerunError) => void;

function emitWarning({ message, code }: ForerunError): void {
  process.emitWarning(message, { type: 'ForerunWarning', code });
}

/** Passes each message on only once in `seconds`, since trouble that lasts is met again and again. */
export function withoutRepeats(warn: Warn, seconds = Infinity): Warn {
  const quietUntil = new Map<string, number>();
  return (warning) => {
    if (performance.now() < (quietUntil.get(warning.message) ?? 0)) return;
    if (quietUntil.size >= MOST_REMEMBERED) quietUntil.clear();
    quietUntil.set(warning.message, performance.now() + 1000 * seconds);
    return warn(warning);
  };
}
