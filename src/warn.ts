/** Where a warning goes when the caller gave no `onWarning`. */
export function warn(message: string): void {
  process.emitWarning(message, 'ForerunWarning');
}
