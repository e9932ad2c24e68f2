import { RecentMap } from '../../core/recent-map.js';
import { type Conditions, PROBE_KINDS, type ProbeTimes, succeeded, type Tuple } from '../../core/run.js';
import { clamp, sum } from '../../core/statistics.js';
import { type Belief, faded, independent, meanOf, type Term, update, varianceOf } from './kalman.js';

/** Where and when a job would run. */
export type Place = Pick<Tuple, 'probe' | 'beside'> & { host: string; time: number };

/** How much slower a job would be than under the conditions of its own recent runs, in log time. */
export interface Slowdown {
  /** The sum of the next three. */
  log: number;
  /** What the host's probe says. */
  probe: number;
  /** What runs on the host, of any job, have shown beyond that. */
  host: number;
  /** What the runs beside it do. */
  beside: number;
  /** Of `host`. It grows with the time since the host's last run. */
  variance: number;
}

interface Host {
  /** Its log slowdown, as one swing for each of `SWING_SECONDS`. */
  swings: Belief;
  time: number;
  /** The latest start among the runs that have ended there. */
  lastStart: number;
  /** Its usual log probe times, which stand in when a run has none. */
  probe: (number | null)[];
}

interface Job {
  /** Log time is linear in 1, log size, the three log probe times and the log of the runs on the host. */
  coefficients: Belief;
  /** The recent mean of each of those, and of the job's terms for hosts and for neighbours. */
  usual: { features: number[]; host: number; beside: number };
  firstSize?: number;
  logSeconds: number;
  /** The variance of log time that nothing explains. */
  noise: number;
  runs: number;
  /** How this job differs from others on a host, and how a neighbour differs from others for this job. */
  onHost: RecentMap<string, Belief>;
  nextTo: RecentMap<string, Belief>;
  /** Each host as this job's last run there left it. */
  seen: RecentMap<string, Host>;
  /** The sums of a ridge regression of its log time on the news of other jobs: how far it follows them. */
  follows: { products: number; squares: number };
}

/** A host's speed swings with bursts of its neighbours, with their jobs, and with its hardware. */
const SWING_SECONDS = [60, 900, 10 * 86_400];
const SWING_DEVIATIONS = [0.1, 0.25, 0.6];
const LASTING = 2;
/** Until its runs tell otherwise, a job's time is in proportion to its size and to the probes, mostly the CPU's. */
const PRIOR_COEFFICIENTS = [0, 1, 0.7, 0.1, 0.2, 0.1];
const PRIOR_DEVIATIONS = [10, 0.6, 0.3, 0.2, 0.3, 0.2];
const [FIRST_PROBE, CROWD] = [2, 5];
const PROBE_NOISE = { width: 0.4, pull: 0.8 };
const ON_HOST_DEVIATION = 0.2;
const NEXT_TO_DEVIATION = 0.2;
const [PRIOR_NOISE, LEAST_NOISE] = [0.25 ** 2, 0.02 ** 2];
/** A job's own level wanders by this share of its noise with each run. */
const WANDER = 0.003;
/** An error of more standard deviations than this is put down to a passing swing or to chance, not to what lasts. */
const SURPRISE = 2;
/** A run is long if it takes this many times its job's usual time. */
const STRAGGLER = 1.5;
/** The ridge penalty that holds a job to following other jobs in proportion, as a sum of squared logs. */
const FOLLOWING_PRIOR = 0.03;
const [JOB_RATE, SWING_RATE] = [0.05, 0.02];
const [MOST_HOSTS, MOST_JOBS, MOST_PAIRS, MOST_METHODS] = [4000, 500, 64, 16];

/**
 * The speed of hosts, learnt from the runs of all jobs: a Kalman regression of log time on the job, its size, the
 * probes, the host and the runs beside it. Learning and asking take microseconds, however many hosts and jobs there
 * are, and those unseen for longest are forgotten.
 */
export class HostSpeeds {
  #hosts = new RecentMap<string, Host>(MOST_HOSTS);
  #jobs = new RecentMap<string, Job>(MOST_JOBS);
  /** For each probe method, the log times that count as 0. */
  #origins = new RecentMap<string, (number | null)[]>(MOST_METHODS);
  /** Of each swing. Those that pass are learnt, for all hosts together. */
  #variances = SWING_DEVIATIONS.map((deviation) => deviation ** 2);

  /**
   * Only a successful run with a host and a time teaches anything. Give runs in about the order of their ends. One
   * that `isLate`, long after newer runs of its host, teaches only about its job.
   */
  learn(name: string, run: Tuple, isLate = false): void {
    const { host: hostName, time, seconds, size, beside = {} } = run;
    if (!succeeded(run) || hostName === undefined || time === undefined || !(seconds > 0)) return;
    const end = time + 1000 * seconds;
    const job = this.#jobs.touch(name, () => newJob(seconds));
    const news = job.seen.has(hostName) ? this.#news(job, hostName, time, Math.exp(job.logSeconds)) : 0;
    const known = this.#hosts.touch(hostName, () => this.#newHost(end));
    // Runs end in the order of their length, so a long one says little of a host on which a later one has come and gone.
    const isOvertaken = time <= known.lastStart && seconds > STRAGGLER * Math.exp(job.logSeconds);
    const host = isLate || isOvertaken ? { ...known, probe: [...known.probe] } : known;
    host.lastStart = Math.max(host.lastStart, time);
    if (size) job.firstSize ??= size;
    this.#noteProbe(host, run.probe);
    host.swings = this.#swingsAt(host, end);
    host.time = end;
    job.coefficients.covariance[0]! += WANDER * job.noise;

    const features = this.#features(job, host, run);
    job.follows.products +=
      news * (Math.log(seconds) - meanOf([job.coefficients, features]) - job.usual.host);
    job.follows.squares += news ** 2;
    const swings: Term = [host.swings, loadingsOver(Math.exp(job.logSeconds))];
    const onHost: Term = [job.onHost.touch(hostName, () => independent([0], [ON_HOST_DEVIATION])), [1]];
    const nextTo = Object.entries(beside).map(([other, count]): Term => [
      job.nextTo.touch(other, () => independent([0], [NEXT_TO_DEVIATION])),
      [count * weightOfOne(countOf(beside))],
    ]);
    this.#fit(job, swings, [[job.coefficients, features], swings, onHost, ...nextTo], Math.log(seconds));

    Object.assign(
      job.seen.touch(hostName, () => ({ ...known })),
      known,
    );
    const { usual } = job;
    const rate = Math.max(1 / ++job.runs, JOB_RATE);
    usual.features = usual.features.map((value, index) => value + rate * (features[index]! - value));
    usual.host += rate * (meanOf(swings) + meanOf(onHost) - usual.host);
    usual.beside += rate * (sum(nextTo.map(meanOf)) - usual.beside);
    job.logSeconds += rate * (Math.log(seconds) - job.logSeconds);
  }

  /** Takes in a reading that belongs to no run, so that hosts can be compared before any has run a job. */
  noteProbe(host: string, probe: ProbeTimes | undefined, time: number): void {
    this.#noteProbe(
      this.#hosts.touch(host, () => this.#newHost(time)),
      probe,
    );
  }

  /** A job with no run is compared with an average host that runs nothing else. It changes nothing. */
  slowdown(name: string, place: Place): Slowdown {
    const job = this.#jobs.get(name) ?? UNKNOWN_JOB;
    const known = this.#hosts.get(place.host) ?? this.#newHost(place.time);
    const features = this.#features(job, known, place);
    const effect = (index: number): number =>
      Math.max(0, job.coefficients.mean[index]!) * (features[index]! - job.usual.features[index]!);
    const probe = effect(FIRST_PROBE) + effect(FIRST_PROBE + 1) + effect(FIRST_PROBE + 2);

    const swings: Term = [this.#swingsAt(known, place.time), loadingsOver(Math.exp(job.logSeconds))];
    // What sets a job apart on a host fades as the host's lasting swing does.
    const kept = Math.exp(-Math.abs(place.time - known.time) / 1000 / SWING_SECONDS[LASTING]!);
    const onHost = job.onHost.get(place.host);
    const host = meanOf(swings) + kept * (onHost?.mean[0] ?? 0) - job.usual.host;
    const variance = varianceOf(swings) + (onHost?.covariance[0] ?? ON_HOST_DEVIATION ** 2);

    let beside = effect(CROWD);
    const weight = weightOfOne(Math.expm1(features[CROWD]!));
    for (const other in place.beside)
      beside += weight * place.beside[other]! * (job.nextTo.get(other)?.mean[0] ?? 0);
    beside -= job.usual.beside;
    return { log: probe + host + beside, probe, host, beside, variance };
  }

  /** The log slowdown of `name` when a run of `other` joins the `count` that are beside it already. */
  harm(name: string, other: string, count: number): number {
    const { coefficients, nextTo } = this.#jobs.get(name) ?? UNKNOWN_JOB;
    return Math.max(0, coefficients.mean[CROWD]! + (nextTo.get(other)?.mean[0] ?? 0)) / (1.5 + count);
  }

  /**
   * What other jobs have shown of a host since `name` last ran there, in log time. If that run is not known here,
   * it is what they have shown of late.
   */
  news(name: string, hostName: string, time: number, seconds: number): number {
    const job = this.#jobs.get(name) ?? UNKNOWN_JOB;
    return clamp(job.follows.products / job.follows.squares, 0, 1) * this.#news(job, hostName, time, seconds);
  }

  #news(job: Job, hostName: string, time: number, seconds: number): number {
    const host = this.#hosts.get(hostName);
    const seen = job.seen.get(hostName);
    const loadings = loadingsOver(seconds);
    if (!host) return 0;
    if (!seen) return meanOf([this.#swingsAt(host, time), loadings.with(LASTING, 0)]);
    return meanOf([this.#swingsAt(host, time), loadings]) - meanOf([this.#swingsAt(seen, time), loadings]);
  }

  /** Updates the terms, and moves the job's noise and the swings' variances up the gradient of the likelihood. */
  #fit(job: Job, [swings, loadings]: Term, terms: Term[], logSeconds: number): void {
    const error = logSeconds - sum(terms.map(meanOf));
    const expected = job.noise + sum(terms.map(varianceOf));
    const passing = loadings
      .slice(0, LASTING)
      .map((loading, swing) => loading ** 2 * this.#variances[swing]!);
    // A surprise widens the noise and the passing swings alike, until it is no longer one.
    const widening = Math.max(0, (error / SURPRISE) ** 2 - expected) / (job.noise + sum(passing));
    const variance = expected + widening * (job.noise + sum(passing));
    const excess = Math.min(error ** 2 / expected, 9) - 1;
    for (let swing = 0; swing < LASTING; swing++) {
      const loading = loadings[swing]!;
      const diagonal = swing * (loadings.length + 1);
      const spread = (excess * loading ** 2 * swings.covariance[diagonal]!) / expected;
      const persistence = (error * loading * swings.mean[swing]!) / variance;
      swings.covariance[diagonal]! += widening * this.#variances[swing]!;
      const step = SWING_RATE * clamp(spread + persistence, -3, 3);
      this.#variances[swing] = clamp(this.#variances[swing]! * Math.exp(step), LEAST_NOISE, 1);
    }
    for (const term of terms) update(term, error, variance);
    const rate = Math.max(1 / (job.runs + 3), JOB_RATE);
    job.noise = Math.max(LEAST_NOISE, job.noise * (1 + (rate * excess * job.noise) / expected));
  }

  #features(job: Job, host: Host, { size, probe, beside }: Conditions & Pick<Tuple, 'beside'>): number[] {
    const features = job.usual.features.slice();
    const origin = probe && this.#origins.get(probe.method ?? '');
    if (size && job.firstSize) features[1] = Math.log(size) - Math.log(job.firstSize);
    PROBE_KINDS.forEach((kind, index) => {
      const seconds = probe?.[kind];
      const zero = origin?.[index] ?? null;
      const usual = host.probe[index];
      const log = seconds && zero !== null ? denoised(Math.log(seconds) - zero, usual) : usual;
      features[FIRST_PROBE + index] = log ?? features[FIRST_PROBE + index]!;
    });
    features[CROWD] = Math.log1p(countOf(beside));
    return features;
  }

  /** Methods do different work, so the first reading by each is taken to show its host as usual. */
  #noteProbe(host: Host, probe: ProbeTimes | undefined): void {
    if (!probe) return;
    const origin = this.#origins.touch(probe.method ?? '', () => PROBE_KINDS.map(() => null));
    PROBE_KINDS.forEach((kind, index) => {
      if (!probe[kind]) return;
      const log =
        Math.log(probe[kind]) - (origin[index] ??= Math.log(probe[kind]) - (host.probe[index] ?? 0));
      host.probe[index] = log + 0.8 * ((host.probe[index] ?? log) - log);
    });
  }

  #newHost(time: number): Host {
    const swings = independent([0, 0, 0], this.#variances.map(Math.sqrt));
    return { swings, time, lastStart: -Infinity, probe: PROBE_KINDS.map(() => null) };
  }

  /** A swing says as little of the past as of the future, so the order of the two instants does not matter. */
  #swingsAt({ swings, time }: Host, now: number): Belief {
    const kept = SWING_SECONDS.map((seconds) => Math.exp(-Math.abs(now - time) / 1000 / seconds));
    return faded(swings, kept, this.#variances);
  }
}

/**
 * Host speeds know sizes but not labels, and would blame the host for a long kind of run. So a labelled run is learnt
 * with the time that was `expected` of it on no particular host in place of its size.
 */
export function withLabelsAsSize(run: Tuple, expected: { seconds: number } | undefined): Tuple {
  return run.labels ? { ...run, size: expected?.seconds } : run;
}

function newJob(seconds: number): Job {
  const logSeconds = Math.log(seconds);
  return {
    coefficients: independent(PRIOR_COEFFICIENTS.with(0, logSeconds), PRIOR_DEVIATIONS),
    usual: { features: [1, 0, 0, 0, 0, 0], host: 0, beside: 0 },
    logSeconds,
    noise: PRIOR_NOISE,
    runs: 0,
    onHost: new RecentMap(MOST_PAIRS),
    nextTo: new RecentMap(MOST_PAIRS),
    seen: new RecentMap(MOST_PAIRS),
    follows: { products: FOLLOWING_PRIOR, squares: FOLLOWING_PRIOR },
  };
}

const UNKNOWN_JOB = /* @__PURE__ */ newJob(60);

/** The mean share of each swing that is left over a run of this length. */
function loadingsOver(seconds: number): number[] {
  return SWING_SECONDS.map((life) => (-life * Math.expm1(-seconds / life)) / seconds);
}

/** A reading that is within noise of the host's usual one is drawn towards that, and one that is far from it stands. */
function denoised(log: number, usual?: number | null): number {
  const change = log - (usual ?? log);
  return log - PROBE_NOISE.pull * change * Math.exp(-((change / PROBE_NOISE.width) ** 2));
}

function countOf(beside: Tuple['beside']): number {
  let count = 0;
  for (const other in beside) count += beside[other]!;
  return count;
}

/** Sharing a resource among 1 + n runs costs log(1 + n), and each of the n neighbours has an equal part in that. */
function weightOfOne(count: number): number {
  return count > 0 ? Math.log1p(count) / count : 1;
}
