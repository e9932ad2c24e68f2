import type { Layout } from './layout.js';
import { Recent } from './recent.js';
import { RichFeatures, richMemory } from './rich-features.js';

/** Features of one unbroken run, a sample at a time. Training and forecasting share it, so they cannot differ. */
export class FeatureStream {
  private readonly recent: Recent[];
  private readonly rich: RichFeatures[];

  constructor(private readonly layout: Layout) {
    this.recent = layout.shapes.map(
      (shape) => new Recent(Math.max(layout.lags + 1, layout.rich ? richMemory(shape) : 0)),
    );
    this.rich = layout.rich
      ? this.recent.map((recent, resource) => new RichFeatures(layout, resource, recent))
      : [];
  }

  /** Adds a resource's next value. NaN, for unmeasured, repeats the last one. */
  add(resource: number, value: number): void {
    const recent = this.recent[resource]!;
    if (!Number.isNaN(value)) recent.add(value);
    else recent.add(recent.count > 0 ? recent.ago(0) : this.layout.shapes[resource]!.typical);
    this.rich[resource]?.advance();
  }

  write(row: Float64Array, offset: number): void {
    const { layout } = this;
    for (let resource = 0; resource < this.recent.length; resource++) {
      const recent = this.recent[resource]!;
      const at = offset + layout.value(resource);
      const value = recent.ago(0);
      row[at] = value;
      for (let lag = 1; lag <= layout.lags; lag++)
        row[at + lag] = lag < recent.count ? value - recent.ago(lag) : 0;
      this.rich[resource]?.write(row, offset);
    }
  }
}
