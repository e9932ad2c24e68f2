import { RecentMap } from '../../core/recent-map.js';

/** How a job's runs have ended, on all hosts together. */
export interface Outcomes {
  successes: number;
  failures: number;
}

/** Failures on one host, of one job or of all. */
interface Trouble {
  failures: number;
  /** Minus the log of the chance that a sound host would have had the failures since the last success. */
  evidence: number;
  failedAt?: number;
  /** The shortest time from one of those failures to the next start: how often the host would get a run. */
  gapMs?: number;
  /** The delay, in gaps. */
  gaps: number;
  until: number;
}

export const ALL_JOBS = '';
/** It takes three failures in a row of a job that succeeds elsewhere, or eight of one that is new. */
const MOST_EVIDENCE_EACH = 2;
const ENOUGH_EVIDENCE = 5.5;
const SHORTEST_GAP_MS = 20_000;
const MOST_GAPS = 16;
const NO_TROUBLE = { evidence: 0, failedAt: undefined, gapMs: undefined, gaps: 1, until: -Infinity };
const MOST_TROUBLES = 100;

/** Keeps runs away from a host that fails what succeeds elsewhere. It then gets one after each delay, and the delay doubles. */
export class Backoff {
  readonly #troubles = new RecentMap<string, Trouble>(MOST_TROUBLES);

  holds(job: string, now: number): boolean {
    return this.#troubles.size > 0 && this.#troublesOf(job).some(({ until }) => until > now);
  }

  noteStart(job: string, now: number): void {
    for (const trouble of this.#troublesOf(job)) {
      const { failedAt, gapMs = Infinity, evidence, gaps } = trouble;
      if (failedAt !== undefined) trouble.gapMs = Math.min(gapMs, now - failedAt);
      if (evidence < ENOUGH_EVIDENCE) continue;
      trouble.gaps = Math.min(2 * gaps, MOST_GAPS);
      trouble.until = now + delayMs(trouble);
    }
  }

  noteSuccess(job: string): void {
    for (const trouble of this.#troublesOf(job)) Object.assign(trouble, NO_TROUBLE);
  }

  /** A failure counts against the host as far as the job does better on others. It is added to `outcomes`. */
  noteFailure(job: string, outcomes: Outcomes, now: number): void {
    const elsewhere = Math.max(0, outcomes.failures++ - (this.#troubles.get(job)?.failures ?? 0));
    const chance = (elsewhere + 0.5) / (elsewhere + outcomes.successes + 1);
    for (const key of [job, ALL_JOBS]) {
      const trouble = this.#troubles.touch(key, () => ({ failures: 0, ...NO_TROUBLE }));
      trouble.failures++;
      trouble.failedAt = now;
      trouble.evidence += Math.min(-Math.log(chance), MOST_EVIDENCE_EACH);
      if (trouble.evidence >= ENOUGH_EVIDENCE) trouble.until = now + delayMs(trouble);
    }
  }

  #troublesOf(job: string): Trouble[] {
    return [job, ALL_JOBS].flatMap((key) => this.#troubles.get(key) ?? []);
  }
}

function delayMs({ gapMs = 0, gaps }: Trouble): number {
  return gaps * Math.max(gapMs, SHORTEST_GAP_MS);
}
