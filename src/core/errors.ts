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
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or driver error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}
