/** Counts of forecast directions against what happened. */
export class Confusion {
  trueRises = 0;
  falseRises = 0;
  trueFalls = 0;
  falseFalls = 0;

  add(forecastRise: boolean, rose: boolean): void {
    if (forecastRise) this[rose ? 'trueRises' : 'falseRises']++;
    else this[rose ? 'falseFalls' : 'trueFalls']++;
  }

  /** F1 of "rises", the published score; undefined when a rise neither happened nor was forecast. */
  get f1(): number | undefined {
    return this.f1Of(this.trueRises);
  }

  /** The mean F1 of the classes that happened or were forecast, as in scikit-learn. Needs one count. */
  get macroF1(): number {
    const [rises, falls] = [this.f1, this.f1Of(this.trueFalls)];
    return ((rises ?? falls!) + (falls ?? rises!)) / 2;
  }

  private f1Of(hits: number): number | undefined {
    const total = 2 * hits + this.falseRises + this.falseFalls;
    return total === 0 ? undefined : (2 * hits) / total;
  }
}
