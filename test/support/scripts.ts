const library = new URL('../../dist/index.js', import.meta.url).href;

/** Program and arguments that run `code` in a new process, with the build as `forerun` and `node:fs` as `fs`. */
export function nodeScript(code) {
  const imports = `import * as forerun from '${library}'; import fs from 'node:fs';`;
  return [process.execPath, ['--input-type=module', '-e', `${imports}\n${code}`]];
}
