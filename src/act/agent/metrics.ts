import type { AgentStep, MoveNotice } from './step.js';

type Series = [labels: Record<string, string>, value: number | undefined];

/** An agent's latest step and its totals, in Prometheus' text format. What was not measured has no series. */
export class AgentMetrics {
  #latest: AgentStep | undefined;
  #steps = 0;
  readonly #moves = { started: 0, moved: 0, refused: 0, failed: 0 };

  add(step: AgentStep): void {
    this.#latest = step;
    this.#steps++;
    for (const { status } of step.moves) if (status !== 'dry-run') this.#moves[status]++;
  }

  toString(): string {
    const { time, deciding, hosts = [], workloads = [], decisions = [], moves } = this.#latest ?? {};
    const one = (value: number | undefined): Series[] => [[{}, value]];
    const sampled = (field: 'cpu' | 'waiting' | 'io' | 'memory'): Series[] =>
      workloads.map(({ id, host = '', sample }) => [{ workload: id, host }, sample?.[field]]);
    const isAdvice = ({ status }: MoveNotice): boolean => status === 'dry-run';
    return [
      metric('steps_total', 'Steps taken', one(this.#steps)),
      metric('last_step_timestamp_seconds', 'When the latest step was taken', one(time && time / 1000)),
      metric('deciding', 'Whether this agent plans for its group', one(Number(deciding ?? false))),
      metric(
        'moves_total',
        'Moves that this agent has ordered or seen end',
        Object.entries(this.#moves).map(([status, count]) => [{ status }, count]),
      ),
      metric('moves_advised', 'Moves that a dry run would make now', one(moves?.filter(isAdvice).length)),
      metric(
        'unregistered_cores',
        'CPU demand that belongs to no known workload',
        hosts.map(({ id, unregistered }) => [{ host: id }, unregistered.cpu]),
      ),
      metric('workload_cpu_cores', 'CPU in use', sampled('cpu')),
      metric('workload_waiting_cores', 'CPU wanted and not granted', sampled('waiting')),
      metric('workload_io_bytes_per_second', 'Storage traffic', sampled('io')),
      metric('workload_memory_bytes', 'Memory in use', sampled('memory')),
      metric(
        'workload_affinity_ratio',
        'Expected solo time / shared time',
        decisions.map(({ workload, affinity }) => [{ workload }, affinity]),
      ),
    ].join('');
  }
}

function metric(suffix: string, help: string, series: Series[]): string {
  const name = `forerun_agent_${suffix}`;
  const lines = series.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs.join()}}` : ''} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${suffix.endsWith('_total') ? 'counter' : 'gauge'}\n${lines.join('')}`;
}

function escaped(text: string): string {
  return text.replace(/[\\"\n]/g, (character) => (character === '\n' ? '\\n' : `\\${character}`));
}
