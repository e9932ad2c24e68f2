// An esbuild plugin that bundles the core and the CPU back end of @tensorflow/tfjs, as a copy that is private to forerun.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

/** In place of the package's index, which also loads layers, data, model conversion and WebGL. */
const INDEX = `
  export * from '@tensorflow/tfjs-core/dist/index.js';
  import '@tensorflow/tfjs-core/dist/register_all_gradients.js';
  import '@tensorflow/tfjs-backend-cpu/dist/index.js';`;

const PATCHES = [
  // The engine and its kernels would be kept on the global object, and so be shared with a host program's copy.
  { file: /tfjs-core.dist.global_util\.js$/, from: 'let globalNameSpace;', to: 'let globalNameSpace = {};' },
  // An ES module has no `require`. Nothing is ever fetched.
  { file: /tfjs-core.dist.platforms.platform_node\.js$/, from: "require('util')", to: 'util' },
  { file: /tfjs-core.dist.platforms.platform_node\.js$/, from: "require('node-fetch')", to: 'fetch' },
  {
    file: /tfjs-core.dist.platforms.platform_node\.js$/,
    from: 'import { env }',
    to: "import util from 'node:util';\nimport { env }",
  },
];

export const bundleTensorFlow = {
  name: 'bundle-tensorflow',
  setup(build) {
    build.onResolve({ filter: /^@tensorflow\/tfjs-core$/ }, () => ({
      path: require.resolve('@tensorflow/tfjs-core/dist/index.js'),
    }));
    // Its index would `require` node:crypto, which an ES bundle cannot. The tensor code uses this generator alone.
    build.onResolve({ filter: /^seedrandom$/ }, () => ({ path: 'seedrandom', namespace: 'seedrandom' }));
    build.onLoad({ filter: /./, namespace: 'seedrandom' }, () => ({
      contents: "export { alea } from 'seedrandom/lib/alea.js';",
      resolveDir: import.meta.dirname,
    }));
    build.onLoad({ filter: /@tensorflow.tfjs.dist./ }, ({ path }) => ({
      contents: INDEX,
      resolveDir: dirname(path),
    }));
    build.onLoad({ filter: /tfjs-core.dist.(global_util|platforms.platform_node)\.js$/ }, ({ path }) => {
      let contents = readFileSync(path, 'utf8');
      for (const { from, to } of PATCHES.filter(({ file }) => file.test(path))) {
        if (!contents.includes(from)) throw new Error(`${path} has changed: it no longer holds ${from}`);
        contents = contents.replace(from, to);
      }
      return { contents };
    });
  },
};

/** The notices that the licences of the bundled code ask for. */
export function writeLicences(path) {
  const read = (file) => readFileSync(require.resolve(file), 'utf8');
  const version = (name) => `${name} ${require(`${name}/package.json`).version}`;
  const header = (file) => /\/\/ Copyright[^]*?THE SOFTWARE\.\n/.exec(read(file))[0].replace(/^\/\/ ?/gm, '');
  const sections = [
    `This package bundles parts of TensorFlow.js (${version('@tensorflow/tfjs')}), Copyright Google LLC, changed so that it
keeps its state off the global object, and of ${version('long')}, Copyright Daniel Wirtz.
Both are under the Apache License 2.0:\n\n${read('long/LICENSE')}`,
    `It also bundles the Alea generator of ${version('seedrandom')}:\n\n${header('seedrandom/lib/alea.js')}`,
    `The command line bundles commander:\n\n${readFileSync(join(dirname(require.resolve('commander')), 'LICENSE'), 'utf8')}`,
  ];
  writeFileSync(path, sections.join(`\n${'-'.repeat(80)}\n\n`));
}
