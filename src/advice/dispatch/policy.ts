import { ForerunError } from '../../core/errors.js';
import { formatBytes } from '../../core/format.js';
import { checkTuple, succeeded, type Tuple } from '../../core/run.js';
import { shifted } from '../../model/log-quantiles.js';
import type { Prediction } from '../../model/prediction.js';
import { withLabelsAsSize } from '../../model/speed/host-speeds.js';
import { Fleet } from './fleet.js';
import type { Host, Run } from './host.js';
import { Needs } from './needs.js';
import { Placement, type Request } from './placement.js';
import type { Verdict } from './ready-tasks.js';
import { TaskQueue } from './task-queue.js';
import type { GivenUpTask, Kind, Task } from './task.js';

/** How a run ended. */
export type Ending = Partial<Pick<Tuple, 'outcome' | 'seconds' | 'usage'>>;

/** A job's latest stored runs, oldest first. */
export interface Past {
  job: string;
  kind: Kind;
  runs: Tuple[];
}

export interface PolicySettings {
  retries: number;
  runTooLarge: boolean;
  onGiveUp: (task: GivenUpTask) => void;
}

/** A round ends when so many tasks have been left waiting for a better host. */
const MOST_PASSED = 100;
/**
 * The longer a job's first run goes on, the more of its tasks may join it: twice as many each second if its memory is
 * reported, and otherwise one more after half a minute and each time that its age doubles.
 */
const [WATCHED_TRIAL_SECONDS, BLIND_TRIAL_SECONDS] = [1, 30];
/** After running out of memory a task gets this much more than it had, and at least twice what it had reached. */
const RETRY_RAISE = 1.5;
const MOST_BESIDE = 16;

/** Says what to start where, and learns from how it went. It does no I/O, and is told the time. */
export class Policy {
  readonly fleet = new Fleet();
  readonly needs = new Needs(this.fleet);
  readonly queue: TaskQueue;
  readonly runs = new Map<string, Run>();
  /** The mean time for which a task holds its slot beyond its own run. */
  launchSeconds = 0;
  readonly #settings: PolicySettings;
  readonly #trials = new Set<Run>();
  #ended = 0;
  #fault?: ForerunError;

  constructor(settings: PolicySettings) {
    this.#settings = settings;
    this.queue = new TaskQueue(this.needs, settings.onGiveUp);
  }

  /** Learns the latest stored runs of jobs that it has just met, for what they say of hosts and of neighbours. */
  recall(pasts: Past[]): void {
    const all = pasts.flatMap(({ job, kind, runs }) => runs.map((run) => ({ job, kind, run })));
    const endOf = ({ time = 0, seconds }: Tuple): number => time + 1000 * seconds;
    for (const { job, kind, run } of all.sort((one, other) => endOf(one.run) - endOf(other.run))) {
      const expected = run.labels && kind.estimates.estimate(run, endOf(run));
      this.#learnSpeed(job, run, expected?.prediction, this.#ended > 0);
    }
    for (const { job, kind, runs } of pasts)
      if (runs.some(({ host }) => host !== runs[0]!.host))
        kind.estimates.relearn(runs, (run) => this.#slowdownOf(job, run));
  }

  /** The runs to start now. A task that is too large is given up, and this call throws, or else the next. */
  next(now: number): Run[] {
    this.queue.settle(now);
    this.#throwFault();
    for (const run of this.#trials) this.#widenTrial(run, now);
    const placement = new Placement(this.fleet, now, this.queue.ready.size * this.needs.typicalSeconds);
    const started: Run[] = [];
    let passed = 0;
    this.queue.ready.offer((task): Verdict => {
      if (this.fleet.open.size === 0 || passed === MOST_PASSED) return 'stop';
      if (!task.estimate.prediction || this.needs.isTrial(task)) this.needs.renew(task, now);
      const { trial } = task.kind;
      if (this.needs.isTrial(task) && trial.running >= trial.allowed) {
        trial.held.push(task);
        return 'taken';
      }
      let request = this.needs.requestOf(task);
      // An estimate is renewed only if it may be acted on, since that takes longer than all the rest.
      if (task.version !== task.kind.estimates.version && placement.hasRoom(request)) {
        this.needs.renew(task, now);
        request = this.needs.requestOf(task);
      }
      if (this.#isTooLarge(task)) return 'taken';
      if (this.#fault && started.length === 0) return 'stop';
      const host = placement.choose(request);
      if (host === 'no-room') return host;
      if (host === 'wait') return (passed++, 'passed');
      started.push(this.#start(request, host, placement, now));
      return 'taken';
    });
    for (const { host } of started) host.freedAt = undefined;
    if (started.length === 0) this.#throwFault();
    return started;
  }

  /** Takes in what a run has used so far, and when the caller expects it to end. */
  update(run: Run, { memory, secondsLeft }: { memory?: number; secondsLeft?: number }, now: number): void {
    if (secondsLeft !== undefined) run.endsAt = now + 1000 * secondsLeft;
    if (!memory) return;
    run.host.setAside(run, Math.max(run.memory, memory));
    if (!this.#trials.has(run) || now - run.time < 1000 * WATCHED_TRIAL_SECONDS) return;
    const { trial } = run.task.kind;
    trial.peakMemory = Math.max(trial.peakMemory, memory);
    run.host.setAside(run, Math.max(memory, this.needs.requestOf(run.task).memory));
  }

  /** Learns a run that has ended, and gives it as it should be stored. */
  done(run: Run, ending: Ending, now: number): { tuple: Tuple; retried: boolean } {
    const { task, host } = run;
    const { job, kind } = task;
    const tuple = tupleOf(run, ending, now);
    this.runs.delete(task.id);
    host.leave(run);
    host.freedAt = now;
    this.fleet.noteChange(host);
    const launch = run.lagSeconds + Math.max(0, (now - run.time) / 1000 - tuple.seconds);
    this.launchSeconds += (launch - this.launchSeconds) / Math.min(++this.#ended, 100);

    this.#learnSpeed(job, tuple, task.estimate.prediction);
    const { version } = kind.estimates;
    kind.estimates.learn(tuple, this.#slowdownOf(job, tuple), run.memory);
    this.queue.noteRun(kind.estimates.version > version);
    if (this.#trials.delete(run)) {
      // A job whose every task fails must not stay at one at a time.
      kind.trial.running--;
      kind.trial.allowed++;
      this.needs.noteTrial(tuple);
    }
    this.queue.release(
      kind,
      succeeded(tuple) || tuple.usage?.outOfMemory ? Infinity : kind.trial.allowed - kind.trial.running,
    );

    if (succeeded(tuple)) {
      host.backoff.noteSuccess(job);
      this.queue.succeed(task, now);
      return { tuple, retried: false };
    }
    const { outOfMemory, peakMemory = 0, memoryLimit = Infinity } = tuple.usage ?? {};
    if (outOfMemory && memoryLimit >= host.memory) host.noteOutOfMemory(peakMemory);
    if (outOfMemory) task.raisedMemory = Math.max(2 * peakMemory, RETRY_RAISE * run.memory);
    // One bad task that is tried again and again says no more of the host than it did at first.
    else if (!task.failedOn.includes(host.id)) host.backoff.noteFailure(job, kind.estimates, now);
    const retried = task.failedOn.push(outOfMemory ? '' : host.id) <= this.#settings.retries;
    task.readyAt = now;
    if (retried) this.queue.enqueue(task);
    else this.queue.fail(task);
    return { tuple, retried };
  }

  #start(request: Request, host: Host, placement: Placement, now: number): Run {
    const { task, seconds, memory, cores } = request;
    const { log, variance } = placement.slowdown(task.job, host);
    const { prediction } = task.estimate;
    const { probe, signals } = host.readingAt(now) ?? {};
    const { freedAt = -Infinity } = host;
    const run: Run = {
      task,
      host,
      time: now,
      probe,
      signals,
      cores,
      memory: Math.min(memory, host.memory),
      prediction: prediction && shifted(prediction, log, Math.sqrt(variance / 2)),
      seconds: seconds * Math.exp(log),
      pace: Math.exp(log),
      lagSeconds: task.readyAt <= freedAt ? Math.min((now - freedAt) / 1000, seconds) : 0,
      beside: { ...host.jobs },
    };
    task.state = 'running';
    if (this.needs.isTrial(task)) {
      this.#trials.add(run);
      task.kind.trial.running++;
    }
    this.runs.set(task.id, run);
    placement.take(host, request);
    host.enter(run);
    this.fleet.noteChange(host);
    return run;
  }

  #widenTrial({ task: { kind }, time }: Run, now: number): void {
    const { trial } = kind;
    const seconds = (now - time) / 1000;
    const allowed =
      trial.peakMemory > 0
        ? 2 ** Math.floor(seconds / WATCHED_TRIAL_SECONDS)
        : 1 + Math.floor(Math.log2(1 + seconds / BLIND_TRIAL_SECONDS));
    trial.allowed = Math.max(trial.allowed, Math.min(allowed, this.fleet.summary.slots));
    this.queue.release(kind, trial.allowed - trial.running);
  }

  /** While the time of a labelled run is vague, the run tells nothing, unless there are hosts to compare. */
  #learnSpeed(job: string, run: Tuple, expected?: Prediction, isLate = false): void {
    const isVague = !expected || expected.high > 2 * expected.seconds;
    if (run.labels && isVague && this.fleet.byId.size === 1) return;
    this.fleet.speeds.learn(job, withLabelsAsSize(run, expected), isLate);
  }

  #slowdownOf(job: string, { host = '', time = 0, seconds, probe, beside }: Tuple): number {
    return this.fleet.speeds.slowdown(job, { host, time: time + 1000 * seconds, probe, beside }).log;
  }

  /** Gives the task up if it is. */
  #isTooLarge(task: Task): boolean {
    const { given, estimate, kind } = task;
    const most = this.fleet.summary.mostMemory;
    if ((given.memory ?? estimate.memory ?? 0) <= most || this.#settings.runTooLarge) return false;
    const needed = given.memory ?? kind.estimates.leastMemory(given);
    if (needed <= most) return false;
    const reason = `The task "${task.id}" is too large for every host: it needs at least ${formatBytes(needed)} of memory, and the largest has ${formatBytes(most)}`;
    this.queue.fail(task, { cause: 'too-large', reason });
    this.#fault ??= new ForerunError('LIMIT_EXCEEDED', reason);
    return true;
  }

  #throwFault(): void {
    const fault = this.#fault;
    this.#fault = undefined;
    if (fault) throw fault;
  }
}

function tupleOf({ task, host, time, probe, signals, beside }: Run, ending: Ending, now: number): Tuple {
  // Its neighbours are taken to be halfway between those at its start and those at its end.
  const counts = new Map(Object.entries(beside).map(([job, count]) => [job, count / 2]));
  for (const [job, count] of Object.entries(host.jobs))
    counts.set(job, (counts.get(job) ?? 0) + (count - Number(job === task.job)) / 2);
  const most = [...counts].filter(([, count]) => count > 0).sort((one, other) => other[1] - one[1]);
  const { outcome = 'ok', seconds = Math.max((now - time) / 1000, 1e-6), usage } = ending;
  return checkTuple({
    outcome,
    seconds,
    usage,
    time,
    host: host.id,
    size: task.given.size,
    labels: task.given.labels,
    probe,
    signals,
    queuedSeconds: Math.max(0, time - task.readyAt) / 1000,
    beside: most.length > 0 ? Object.fromEntries(most.slice(0, MOST_BESIDE)) : undefined,
  });
}
