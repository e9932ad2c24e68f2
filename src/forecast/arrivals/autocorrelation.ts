/**
 * The sum of `values[i] × values[i + lag]` for every lag, as the transform of the power spectrum
 * (Wiener–Khinchin). O(n log n).
 */
export function laggedProducts(values: Float64Array): Float64Array {
  const size = 2 ** Math.ceil(Math.log2(2 * values.length));
  const real = new Float64Array(size);
  const imaginary = new Float64Array(size);
  real.set(values);
  transform(real, imaginary);
  for (let index = 0; index < size; index++)
    real[index] = (real[index]! ** 2 + imaginary[index]! ** 2) / size;
  // The spectrum is real and even, so its forward and inverse transforms are the same.
  transform(real, imaginary.fill(0));
  return real.subarray(0, values.length);
}

/** The radix-2 Cooley–Tukey fast Fourier transform, in place. */
function transform(real: Float64Array, imaginary: Float64Array): void {
  const size = real.length;
  for (let index = 1, mirrored = 0; index < size; index++) {
    let bit = size >> 1;
    for (; mirrored & bit; bit >>= 1) mirrored ^= bit;
    mirrored ^= bit;
    if (index >= mirrored) continue;
    swap(real, index, mirrored);
    swap(imaginary, index, mirrored);
  }
  for (let half = 1; half < size; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const cos = Math.cos((Math.PI * offset) / half);
      const sin = -Math.sin((Math.PI * offset) / half);
      for (let even = offset; even < size; even += 2 * half) {
        const odd = even + half;
        const turnedReal = cos * real[odd]! - sin * imaginary[odd]!;
        const turnedImaginary = cos * imaginary[odd]! + sin * real[odd]!;
        real[odd] = real[even]! - turnedReal;
        imaginary[odd] = imaginary[even]! - turnedImaginary;
        real[even]! += turnedReal;
        imaginary[even]! += turnedImaginary;
      }
    }
  }
}

function swap(values: Float64Array, one: number, other: number): void {
  const held = values[one]!;
  values[one] = values[other]!;
  values[other] = held;
}
