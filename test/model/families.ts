// Families of jobs, each drawn at random from a seed. A family gives runs to learn, and questions whose true answer it knows.
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;

function drawing(seed) {
  const random = new Random(seed);
  const between = (least, most) => least * (most / least) ** random.next();
  const spread = between(0.02, 0.08);
  return {
    between,
    whole: (least, most) => Math.round(between(least, most)),
    chance: (share) => random.next() < share,
    pick: (choices) => choices[random.below(choices.length)],
    noise: (size = spread) => Math.exp(size * random.normal()),
    base: between(5, 2000),
    /** `count` runs, each starting a little after the one before has ended. */
    runs(count, make) {
      let time = 1.7e12;
      return Array.from({ length: count }, (_, index) => {
        const run = { time, ...make(index) };
        time += 1000 * run.seconds + MINUTE;
        return run;
      });
    },
  };
}

const after = (runs, pause = MINUTE) => runs.at(-1).time + 1000 * runs.at(-1).seconds + pause;

/** Each gives `{ runs, asked }`. In `asked`, `seconds` is the median under those conditions. */
export const FAMILIES = {
  'a step on any number of hosts'({ runs, base, noise, between, whole, pick, chance }) {
    const [hosts, before, factor] = [
      pick([1, 3, 10, 1000]),
      whole(40, 150),
      between(2, 8) ** (chance(0.5) ? 1 : -1),
    ];
    const made = runs(before + whole(6, 14), (index) => ({
      host: `h${index % hosts}`,
      seconds: base * (index < before ? 1 : factor) * noise(),
    }));
    return {
      runs: made,
      asked: ['h0', 'unseen'].map((host) => ({ host, time: after(made), seconds: base * factor })),
    };
  },

  'one host of several slows down'({ runs, base, noise, between, whole }) {
    const [hosts, factor] = [whole(2, 5), between(2, 6)];
    const made = runs(hosts * 30, (index) => ({
      host: `h${index % hosts}`,
      seconds: base * (index % hosts === 0 && index >= 24 * hosts ? factor : 1) * noise(),
    }));
    return {
      runs: made,
      asked: [factor, 1].map((slowdown, host) => ({
        host: `h${host}`,
        time: after(made),
        seconds: base * slowdown,
      })),
    };
  },

  'a few slow runs, and then weeks of none'({ runs, noise, between, whole, pick }) {
    const [hosts, slow, factor, base] = [pick([1, 1, 3]), whole(3, 5), between(3, 12), between(10, 100)];
    const made = runs(60 + slow, (index) =>
      index < 60
        ? { host: `h${index % hosts}`, seconds: base * noise() }
        : { host: 'h0', seconds: base * factor * noise() },
    );
    return { runs: made, asked: [{ host: 'h0', time: after(made, between(25, 90) * DAY), seconds: base }] };
  },

  'an outlier now and then'({ runs, base, noise, between, whole, chance }) {
    const count = whole(10, 120);
    const made = runs(count, (index) => ({
      seconds:
        base * noise() * (index === count - 1 || chance(0.02) ? between(5, 50) ** (chance(0.5) ? 1 : -1) : 1),
    }));
    return { runs: made, asked: [{ time: after(made), seconds: base }] };
  },

  'a few small inputs, and then a large one'({ runs, base, noise, between, whole, pick }) {
    const [overhead, power, large] = [pick([0, 0.05, 0.3]), pick([1, 1, 1, 1.5]), between(4, 12)];
    const law = (size) => base * (overhead + size ** power);
    const made = runs(whole(5, 9), (index) => ({
      size: 2 ** -(index % 5),
      seconds: law(2 ** -(index % 5)) * noise(0.02),
    }));
    return { runs: made, asked: [{ size: large, seconds: law(large) }] };
  },

  'work and sleep, on a machine slower than any seen'({ runs, base, noise, between, whole, pick }) {
    const [asleep, slowdown] = [base * pick([0, 0.3, 1, 5]), between(2, 5)];
    const made = runs(whole(5, 80), () => {
      const cpuSeconds = base * noise(0.02);
      return { probe: { cpu: 0.03 * noise(0.02) }, seconds: cpuSeconds + asleep, usage: { cpuSeconds } };
    });
    return {
      runs: made,
      asked: [{ probe: { cpu: 0.03 * slowdown }, time: after(made), seconds: base * slowdown + asleep }],
    };
  },

  'serial and parallel jobs, on another number of cores'({ runs, base, noise, whole, pick }) {
    const [threads, cores] = [pick([1, Infinity]), pick([2, 4, 8])];
    const on = (count) => ({
      probe: { cpu: 0.03 * noise(0.02) },
      signals: { cores: count },
      seconds: base / Math.min(threads, count),
    });
    const made = runs(whole(5, 40), () => ({
      ...on(cores),
      seconds: on(cores).seconds * 1.03 * noise(0.01),
      usage: { cpuSeconds: base },
    }));
    return { runs: made, asked: [on(1), on(4 * cores)] };
  },

  'a new machine for every run'({ runs, base, noise, between, whole }) {
    const speeds = Array.from({ length: whole(3, 10) }, () => between(0.3, 3));
    const on = (speed, host) => ({
      host,
      probe: { cpu: speed * noise(0.01), disk: noise(0.3) },
      seconds: base * speed,
    });
    const made = runs(whole(20, 100), (index) => ({
      ...on(speeds[index % speeds.length], `vm-${index}`),
      seconds: base * speeds[index % speeds.length] * noise(),
    }));
    return { runs: made, asked: [on(speeds[0], 'next'), on(between(0.3, 3), 'next')] };
  },

  'slowed by the jobs beside it'({ runs, base, noise, between, pick }) {
    const harm = between(0.2, 1);
    const beside = (rivals) => ({
      signals: { rivals, others: pick([0, 1, 2]) },
      seconds: base * (1 + harm * rivals),
    });
    const made = runs(60, () => beside(pick([0, 1, 2, 3]))).map((run) => ({
      ...run,
      seconds: run.seconds * noise(),
    }));
    return { runs: made, asked: [beside(0), beside(3)] };
  },

  'a batch of unlike commands that is run again'({ runs, base, noise, between, whole }) {
    const commands = Array.from({ length: whole(8, 400) }, (_, index) => ({
      labels: { command: `c${index}`, form: 'same' },
      seconds: base * between(1, 50),
    }));
    const made = runs(commands.length, (index) => ({
      ...commands[index],
      seconds: commands[index].seconds * noise(0.02),
    }));
    return { runs: made, asked: [0, 1, 2, 3].map((part) => commands[(part * commands.length) >> 2]) };
  },

  'parallel tasks, recorded as they end'({ base, between, whole, pick }) {
    const [tasks, range, field] = [whole(15, 40), between(1.5, 4), pick(['execution', 'time'])];
    const batch = (index) => (field === 'time' ? { time: index * DAY } : { execution: `e${index}` });
    const made = Array.from({ length: 4 * tasks }, (_, index) => ({
      ...batch(Math.floor(index / tasks)),
      seconds: base * range ** ((index % tasks) / tasks),
    }));
    return { runs: made, asked: [{ ...batch(4), seconds: base * Math.sqrt(range) }] };
  },

  'a cache that is hit or missed, on any number of hosts'({
    runs,
    base,
    noise,
    between,
    pick,
    chance,
    whole,
  }) {
    const [misses, factor, hosts] = [
      pick([between(0.05, 0.25), between(0.75, 0.9)]),
      between(5, 60),
      pick([1, 4, 1e6]),
    ];
    const made = runs(150, () => ({
      host: `h${whole(1, hosts)}`,
      seconds: base * (chance(misses) ? factor : 1) * noise(),
    }));
    return {
      runs: made,
      asked: [{ host: 'h1', time: after(made), seconds: base * (misses > 0.5 ? factor : 1) }],
    };
  },
};

/** Over the jobs of `seeds`: the mean log error of the median, and the share of true medians inside the range. */
export async function scoreFamily(create, family, seeds) {
  const scores = [];
  for (const seed of seeds) {
    const { runs, asked } = family(drawing(seed));
    const learner = create();
    for (const run of runs) await learner.learn(run);
    for (const { seconds, ...conditions } of asked) {
      const predicted = learner.predict(conditions);
      scores.push([
        Math.abs(Math.log(predicted.quantile(0.5) / seconds)),
        Number(predicted.low <= seconds && seconds <= predicted.high),
      ]);
    }
  }
  return { error: mean(scores.map(([error]) => error)), inRange: mean(scores.map(([, inside]) => inside)) };
}
