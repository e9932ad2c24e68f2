import { INPUTS } from './inputs.js';

/** Each term of a polynomial in `INPUTS` as the indices of its factors, without the constant, in scikit-learn's order. */
export function termsOf(degree: number): number[][] {
  const terms: number[][] = [];
  let last: number[][] = [[]];
  for (let power = 1; power <= degree; power++) {
    last = last.flatMap((term) =>
      INPUTS.flatMap((_, index) => (index >= (term.at(-1) ?? 0) ? [[...term, index]] : [])),
    );
    terms.push(...last);
  }
  return terms;
}

export function expand(terms: readonly number[][], inputs: readonly number[]): number[] {
  return terms.map((term) => {
    let product = 1;
    for (const index of term) product *= inputs[index]!;
    return product;
  });
}

/** A term whose spread is under this share of its mean is constant but for rounding. */
const CONSTANT = 1e-9;

/** The standard deviation from a sum of squared deviations, or 0 for a constant term. */
export function spreadOf(squares: number, mean: number, count: number): number {
  const spread = Math.sqrt(squares / count);
  return spread > CONSTANT * Math.abs(mean) ? spread : 0;
}

/** Whether a term is worth a weight. The first terms are the inputs; a product with a constant one only repeats a lower term. */
export function varies(terms: readonly number[][], spreads: readonly number[], term: number): boolean {
  return spreads[term]! > 0 && terms[term]!.every((input) => spreads[input]! > 0);
}
