import { inUnit, parseBytes } from '../../core/units.js';

/** Kubernetes writes cores like bytes, with these prefixes besides. Its `m` is a thousandth, and `M` a million. */
const FRACTIONS: Record<string, number> = { n: 1e-9, u: 1e-6, m: 1e-3 };

/** The number in a Kubernetes quantity such as `250m`, `1.5Gi` or `1e3`; undefined for anything else. */
export function parseQuantity(quantity: unknown): number | undefined {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return undefined;
  const [, amount = '', fraction = ''] = /^([^-num][^num]*)([num]?)$/.exec(String(quantity)) ?? [];
  const value = parseBytes(amount, 1000);
  return value && inUnit(value, FRACTIONS[fraction] ?? 1);
}
