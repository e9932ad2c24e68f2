import { addWait, type Waits } from '../system/cpus.js';
import { listIds, readText, toNumber } from '../system/kernel-files.js';
import { parseProcessStat, type ProcessStat, treeOf } from '../system/process-tree.js';

export interface Member extends ProcessStat {
  /** Storage traffic of the process and of the children it has reaped. */
  ioBytes: number | undefined;
  /** Its first thread's `schedstat`, which changes whenever that runs. */
  schedstat: string | undefined;
}

const MOST_ATTEMPTS = 4;
/** A sleeping process is read in full once in this many samples, since its memory can be reclaimed meanwhile. */
const REFRESH_SAMPLES = 10;
const STORAGE_BYTES = /^read_bytes: (\d+)\nwrite_bytes: (\d+)/m;

/** Reads a process and its descendants again and again. A process seen in the tree stays in it when orphaned. */
export class TreeReader {
  private members = new Map<number, Member>();
  /** A process outside the tree never joins it, so it is read once, not at every step. */
  private outsiders = new Set<number>();
  private readings = 0;
  private lastPid: number | undefined;

  constructor(
    private root: number | undefined,
    private readonly proc: string,
  ) {}

  /** The members are by PID, parents before their children. */
  read(): { members: Map<number, Member>; waits: Waits } {
    this.readings++;
    const candidates = this.candidates();
    let members = new Map<number, Member>();
    // Parents are read first, so a child found alive is not in its parent's totals. One that is reaped in between
    // would be in neither reading, and all of its life would count again at the next step: so read again.
    let expected = candidates.filter((pid) => this.members.has(pid));
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      members = new Map();
      for (const pid of candidates) {
        const member = this.readMember(pid, members);
        if (member) members.set(pid, member);
      }
      if (expected.every((pid) => members.has(pid))) break;
      expected = expected.filter((pid) => members.has(pid));
    }
    // A known PID that has another start is now a stranger's.
    const roots = [...members.keys()].filter(
      (pid) => pid === this.root || this.members.get(pid)?.startTicks === members.get(pid)!.startTicks,
    );
    const tree = new Set(treeOf([...members.values()], roots));
    this.members = new Map([...members].filter(([, member]) => tree.has(member)));
    this.root = undefined;
    return { members: this.members, waits: this.readWaits() };
  }

  /** The PIDs that may be in the tree: those that were, and then their new descendants. */
  private candidates(): number[] {
    const mayBeReused = this.reuseTest();
    const listed = new Set(listIds(this.proc));
    const known = [...this.members.values()].filter(({ pid }) => listed.has(pid));
    const unseen = [...listed].flatMap((pid) =>
      this.members.has(pid) || (this.outsiders.has(pid) && !mayBeReused(pid))
        ? []
        : (this.readStat(pid) ?? []),
    );
    const roots = this.root === undefined ? known.map(({ pid }) => pid) : [this.root];
    const candidates = treeOf<ProcessStat>([...known, ...unseen], roots).map(({ pid }) => pid);
    for (const pid of candidates) listed.delete(pid);
    this.outsiders = listed;
    return candidates;
  }

  /** PIDs are handed out in a circle, so only those between the last one then and now can have a new owner. */
  private reuseTest(): (pid: number) => boolean {
    const before = this.lastPid;
    const now = (this.lastPid = toNumber(readText(`${this.proc}/loadavg`)?.split(' ')[4]));
    if (!before || !now) return () => true;
    return (pid) => (before <= now ? pid > before && pid <= now : pid > before || pid <= now);
  }

  private readStat(pid: number): ProcessStat | undefined {
    const stat = parseProcessStat(readText(`${this.proc}/${pid}/stat`));
    return stat?.state === 'X' ? undefined : stat;
  }

  /** `found` holds the members that this reading has reached, its parent among them. */
  private readMember(pid: number, found: Map<number, Member>): Member | undefined {
    const schedstat = readText(`${this.proc}/${pid}/schedstat`);
    const earlier = this.members.get(pid);
    // A process that has not run has used nothing, and that saves two reads in three.
    const slept = earlier?.threads === 1 && schedstat === earlier.schedstat && /^[1-9]/.test(schedstat ?? '');
    if (slept && found.has(earlier.parent) && (pid + this.readings) % REFRESH_SAMPLES !== 0) return earlier;

    const stat = this.readStat(pid);
    if (!stat) return undefined;
    const io = STORAGE_BYTES.exec(readText(`${this.proc}/${pid}/io`) ?? '');
    if (io) return Object.assign(stat, { schedstat, ioBytes: Number(io[1]) + Number(io[2]) });
    // Only root may read an ending process's traffic. The rest of it shows when its parent reaps it.
    const again = this.readStat(pid);
    if (!again) return undefined;
    const known = earlier?.startTicks === stat.startTicks ? earlier.ioBytes : 0;
    const isEnding = again.residentPages === 0 && pid !== this.root;
    return Object.assign(stat, { schedstat, ioBytes: isEnding ? known : undefined });
  }

  private readWaits(): Waits {
    const waits: Waits = new Map();
    for (const { pid, threads, startTicks, schedstat } of this.members.values()) {
      const tasks = `${this.proc}/${pid}/task`;
      if (threads <= 1) addWait(waits, `${pid}@${startTicks}`, schedstat);
      else
        for (const id of listIds(tasks) ?? [])
          addWait(waits, `${id}@${startTicks}`, readText(`${tasks}/${id}/schedstat`));
    }
    return waits;
  }
}
