import type { IncomingMessage } from 'node:http';
import { checkText } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import type { Notices } from '../../core/notices.js';
import { fields, optional } from '../../core/shapes.js';
import { sleep } from '../../core/time.js';
import type { Service } from '../http/client.js';
import { items, whole } from '../http/foreign-json.js';
import { idOf, type ObjectMetadata } from './objects.js';

type Item = { metadata: ObjectMetadata & { managedFields?: unknown } };
type WatchEvent<T> = { type: string; object: T & { code?: number; message?: string } };

const PAGE_ITEMS = '500';
/** The server ends each watch after this long. One that outlasts it has lost its connection unnoticed. */
const WATCH_SECONDS = 60;
const WATCH = { watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: String(WATCH_SECONDS) };
const PAUSE_SECONDS = { least: 0.5, most: 30 };
const GONE = 410;

const LIST = fields({
  metadata: fields({ resourceVersion: checkText, continue: optional(checkText) }),
  items: items(whole(fields({ metadata: fields({ name: checkText }) }))),
});

/** Every object of one kind, kept up to date by listing and then watching. */
export class Mirror<T extends Item> {
  readonly items = new Map<string, T>();
  /** Whether the latest request failed, so that the items may be out of date. */
  behind = false;
  #version?: string;

  constructor(
    private readonly api: Service,
    private readonly notices: Notices,
    private readonly path: string,
    private readonly filter: Record<string, string>,
    /** Told of each object that is new or changed, and with no `now` of each that is gone. */
    private readonly onChange: (id: string, now: T | undefined, before: T | undefined) => void,
  ) {}

  async list(signal?: AbortSignal): Promise<void> {
    const listed = new Map<string, T>();
    let page: ReturnType<typeof LIST> | undefined;
    do {
      const path = this.#pathWith({ limit: PAGE_ITEMS, continue: page?.metadata.continue ?? '' });
      page = (await this.api.send(path, { signal })).json(LIST);
      for (const item of page.items) listed.set(idOf(item), item as T);
    } while (page.metadata.continue);
    for (const id of this.items.keys()) if (!listed.has(id)) this.set(id, undefined);
    for (const [id, item] of listed) this.set(id, item);
    this.#version = page.metadata.resourceVersion;
  }

  /** Goes on until `signal` aborts, whatever fails. */
  async follow(signal: AbortSignal): Promise<void> {
    for (let pause = PAUSE_SECONDS.least; !signal.aborted;) {
      try {
        if (this.#version === undefined) await this.list(signal);
        await this.#watch(signal);
        pause = PAUSE_SECONDS.least;
      } catch (error) {
        if (signal.aborted) return;
        pause = Math.min(this.behind ? 2 * pause : PAUSE_SECONDS.least, PAUSE_SECONDS.most);
        this.behind = true;
        this.notices.warn(error, 'no pod is moved until the watch is back');
      }
      await sleep(pause, signal).catch(() => undefined);
    }
  }

  /** Enters an object, or with undefined drops it. One that `onChange` cannot take must not stop the watch. */
  set(id: string, item: T | undefined): void {
    const before = this.items.get(id);
    // Often half of an object's size.
    if (item) item.metadata.managedFields = undefined;
    if (item) this.items.set(id, item);
    else this.items.delete(id);
    try {
      this.onChange(id, item, before);
    } catch (error) {
      this.notices.warn(error, `the scheduler was not told of ${id}`, 'INVALID_ARGUMENT');
    }
  }

  #pathWith(parameters: Record<string, string>): string {
    return `${this.path}?${new URLSearchParams({ ...this.filter, ...parameters }).toString()}`;
  }

  #watch(signal: AbortSignal): Promise<void> {
    const path = this.#pathWith({ ...WATCH, resourceVersion: this.#version! });
    const seconds = WATCH_SECONDS + this.api.timeoutSeconds;
    return this.api.exchange(path, { signal }, (response) => this.#read(response), seconds);
  }

  async #read(response: IncomingMessage): Promise<void> {
    if (response.statusCode !== 200)
      return this.#refused(response.statusCode, (await this.api.readReply(response)).describe());
    this.behind = false;
    let rest = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop()!;
      for (const line of lines) {
        const { type, object } = JSON.parse(line) as WatchEvent<T>;
        if (type === 'ERROR')
          return this.#refused(object.code, `A watch ended in ${object.code}: ${object.message}`);
        if (type !== 'BOOKMARK') this.set(idOf(object), type === 'DELETED' ? undefined : object);
        this.#version = object.metadata.resourceVersion;
      }
    }
  }

  /** Our version may be too old for the server, or too new after a restore. Listing again mends both. */
  #refused(status: number | undefined, answer: string): void {
    this.#version = undefined;
    if (status !== GONE) throw new ForerunError('REMOTE_FAILED', answer);
  }
}
