const DECIMAL_POWERS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const QUANTITY = /^\+?(\d+(?:\.\d*)?|\.\d+)(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]))?$/;

/** The number in a Kubernetes quantity such as `250m`, `1.5Gi` or `1e3`; undefined for anything else. */
export function parseQuantity(quantity: unknown): number | undefined {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return undefined;
  const [, digits, binary, exponent, decimal] = QUANTITY.exec(String(quantity)) ?? [];
  const value = binary
    ? Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1)
    : Number(`${digits}e${exponent ?? (decimal ? DECIMAL_POWERS[decimal] : 0)}`);
  return Number.isFinite(value) ? value : undefined;
}
