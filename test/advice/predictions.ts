import { LEVELS, LOGITS, Prediction } from '../../src/model/prediction.js';

/** A log-logistic prediction: its quantile at `q` is `median × (q / (1 − q)) ** spread`. */
export function around(median, spread = 0) {
  return Prediction.fromKnots(
    LEVELS.map((_, index) => median * Math.exp(spread * LOGITS[index])),
    50,
  );
}
