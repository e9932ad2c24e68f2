import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import ts from 'typescript';
import { expect, onTestFinished, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';

const pathOf = (name) => fileURLToPath(new URL(`../../examples/fleet/${name}`, import.meta.url));

/** Retries `check` until it passes. Real servers on a loaded machine take their time. */
export const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 200 });

/** The documents of a sample manifest. */
export function manifest(name) {
  return parseAllDocuments(readFileSync(pathOf(name), 'utf8')).map((document) => document.toJS());
}

/** The first block of a language under a heading of a guide in `docs/fleet/`. */
export function guideBlock(guide, heading, language) {
  const text = readFileSync(new URL(`../../docs/fleet/${guide}`, import.meta.url), 'utf8');
  return new RegExp(`## ${heading}\n[^]*?\`\`\`${language}\n([^]*?)\`\`\``).exec(text)[1];
}

/** Runs a guide's code, with `given` in place of what it imports and declares. */
export function runGuide(guide, heading, given) {
  const code = guideBlock(guide, heading, 'ts').replaceAll(/^(import|declare) .*\n/gm, '');
  const AsyncFunction = (async () => undefined).constructor;
  const body = ts.transpile(code, { target: ts.ScriptTarget.ES2022 });
  return new AsyncFunction(...Object.keys(given), body)(...Object.values(given));
}

/** Runs an example. It gets `env` alone, so that it cannot pick up the address of a real system. */
export function example(name, env, args = [], options = {}) {
  return execa(process.execPath, ['--import', 'tsx', pathOf(name), ...args], {
    env,
    extendEnv: false,
    ...options,
  });
}

/** Starts an example that runs until it is stopped, which it has to take well. */
export function startExample(name, env) {
  const child = example(name, env, [], { all: true, reject: false });
  let output = '';
  child.all.on('data', (text) => (output += text));
  onTestFinished(async () => void (child.kill('SIGKILL'), await child));
  return {
    prints: (pattern) => eventually(() => (expect(output).toMatch(pattern), output)),
    async stop() {
      child.kill('SIGTERM');
      expect((await child).exitCode, output).toBe(0);
    },
  };
}
