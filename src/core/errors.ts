/** Why a call failed. Codes are stable; messages are for people and may change. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'INVALID_SNAPSHOT'
  | 'INVALID_FILE'
  | 'AMBIGUOUS_FILE'
  | 'LIMIT_EXCEEDED'
  | 'NOT_ENOUGH_DATA'
  | 'NOT_FOUND'
  | 'UNSUPPORTED'
  | 'MISSING_PEER'
  | 'TIMEOUT'
  | 'PROBE_FAILED'
  | 'TRAINING_FAILED'
  | 'COMMAND_NOT_STARTED'
  | 'MOVE_FAILED'
  | 'MOVE_REFUSED'
  | 'REMOTE_FAILED'
  | 'STORE_BUSY'
  | 'STORE_CLOSED'
  | 'STORE_DAMAGED'
  | 'STORE_FOREIGN'
  | 'STORE_FULL'
  | 'STORE_TOO_NEW'
  | 'STORE_UNAVAILABLE';

/** The one error class of the library. An aborted call rejects with its signal's reason instead. */
export class ForerunError extends Error {
  override readonly name: string = 'ForerunError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(withoutPasswords(message), options);
    this.code = code;
  }
}

/** From an address's `user:` to its last `@`, or to where `inspect` has cut it short. */
const LOGIN = /((?:\/\/|postgres(?:ql)?:?\/)[^\s:/@]{0,200}:)(?!\/\/)\S{1,500}(?=@|'\.\.\. \d+ more)/gi;

/** An address can be given in place of any other argument, and messages repeat what was given. */
export function withoutPasswords(text: string): string {
  return text.replace(LOGIN, '$1***').replace(/(password=)('[^']*'|[^\s&]+)/gi, '$1***');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or driver error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** What `work` gives, or undefined if it throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
