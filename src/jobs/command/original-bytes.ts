// Node turns bytes that are not UTF-8 into U+FFFD as it starts. Linux still has what the process was given.
import { invalid } from '../../core/checks.js';
import { readText } from '../../system/kernel-files.js';

const REPLACEMENT = '\uFFFD';

let undecodableVariables: Buffer[] | undefined;

/** The entries of this process's own arguments or environment that Node could not decode. */
function undecodable(file: 'cmdline' | 'environ'): Buffer[] {
  const entries = readText(`/proc/self/${file}`, 'latin1')?.split('\0') ?? [];
  return entries
    .map((text) => Buffer.from(text, 'latin1'))
    .filter((bytes) => String(bytes).includes(REPLACEMENT));
}

type Text = string | Buffer;

/** Each text, or the original that was decoded to it. Several can decode alike, so order decides. */
function restore(texts: readonly string[], originals: Buffer[]): Text[] {
  const restored = texts.toReversed().map((text) => {
    const place = originals.findLastIndex((bytes) => String(bytes) === text);
    return place < 0 ? text : originals.splice(place, 1)[0]!;
  });
  return restored.reverse();
}

export function argumentBytes(command: readonly string[]): Text[] {
  return restore(command, command.some((text) => text.includes(REPLACEMENT)) ? undecodable('cmdline') : []);
}

/** `NAME=value` for each variable. `inherited` says that `env` stands for this process's whole environment. */
export function environmentBytes(env: NodeJS.ProcessEnv, inherited: boolean): Text[] {
  const texts = Object.entries(env).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${value}`,
  );
  if (texts.some((text) => text.includes('\0'))) throw invalid('env', 'variables without NUL', typeof env);
  const originals = [...(undecodableVariables ??= undecodable('environ'))];
  const restored = restore(texts, originals);
  // Node does not show a variable whose name it could not decode.
  const hidden = originals.filter((bytes) => String(bytes).split('=')[0]!.includes(REPLACEMENT));
  return inherited ? [...restored, ...hidden] : restored;
}
