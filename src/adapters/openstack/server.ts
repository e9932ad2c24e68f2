import { checkCount, checkFlag, checkNonNegative, checkText } from '../../core/checks.js';
import { fields, optional } from '../../core/shapes.js';
import { jsonOf, type Reply } from '../http/client.js';
import { items, nullish } from '../http/foreign-json.js';

export const HOST = 'OS-EXT-SRV-ATTR:host';
const TASK = 'OS-EXT-STS:task_state';
const MIB_PER_GIB = 1024;

/** What a migration needs to know of a server. */
export interface Server {
  status: string;
  /** Undefined if the credential may not see it. */
  host: string | null | undefined;
  /** What Nova is doing to it, if anything. */
  task: string | undefined;
  locked: boolean;
  fault: string | undefined;
  /** The most that a migration could have to copy: its memory and local disks. */
  gibibytes: number;
}

const SIZE = optional(checkNonNegative);
const SERVER = fields({
  server: fields({
    status: checkText,
    [HOST]: nullish(checkText),
    [TASK]: nullish(checkText),
    locked: optional(checkFlag),
    fault: optional(fields({ message: checkText })),
    flavor: optional(fields({ ram: SIZE, disk: SIZE, ephemeral: SIZE })),
  }),
});
const MIGRATIONS = fields({ migrations: items(fields({ id: checkCount, status: optional(checkText) })) });

export function serverOf(reply: Reply): Server {
  const {
    status,
    [HOST]: host,
    [TASK]: task,
    locked = false,
    fault,
    flavor,
  } = jsonOf('Nova', reply, SERVER).server;
  const { ram = 0, disk = 0, ephemeral = 0 } = flavor ?? {};
  const gibibytes = ram / MIB_PER_GIB + disk + ephemeral;
  return { status, host, task: task ?? undefined, locked, fault: fault?.message, gibibytes };
}

export function migrationsOf(reply: Reply): ReturnType<typeof MIGRATIONS>['migrations'] {
  return jsonOf('Nova', reply, MIGRATIONS).migrations;
}
