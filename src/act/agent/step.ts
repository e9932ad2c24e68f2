import type { Sample } from '../../core/sample.js';
import type { ForecastSource } from '../../forecast/usage/applications/application.js';
import type { Forecast } from '../../forecast/usage/forecast.js';
import type { Decision, Move } from '../../schedule/decision.js';
import type { Amounts } from '../../schedule/demand.js';

/** What one step of an {@link Agent} saw and did. */
export interface AgentStep {
  time: number;
  /** Whether this agent planned for its group in this step. */
  deciding: boolean;
  /** Its own hosts and workloads. */
  hosts: WatchedHost[];
  workloads: WatchedWorkload[];
  /** From the agent that decides: why each of its own workloads moves or stays. */
  decisions: Decision[];
  /** From the agent that decides: the group's moves that began or ended, or that a dry run would make. */
  moves: MoveNotice[];
}

/** A host in an {@link AgentStep}. */
export interface WatchedHost {
  id: string;
  capacity: Amounts;
  /** The demand in this step that none of its workloads accounts for. */
  unregistered: Amounts;
}

/** A workload in an {@link AgentStep}. */
export interface WatchedWorkload {
  id: string;
  kind: string;
  /** Absent for one that is in none of the agent's CPU sets. It is watched, and never moved. */
  host?: string;
  /** Absent in its first step. */
  sample?: Sample;
  forecasts: Forecast[];
  source: ForecastSource;
}

/** News of a move. */
export interface MoveNotice extends Move {
  status: 'dry-run' | 'started' | 'moved' | 'refused' | 'failed';
  /** Why it was refused or failed. */
  error?: string;
}
