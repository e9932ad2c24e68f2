// An ESLint rule that holds the folders of src/ to one direction of imports, `import()` and types included.
import { dirname, relative, resolve, sep } from 'node:path';

const SOURCE = resolve(import.meta.dirname, '../src');

const LIBRARY = [
  ...['core', 'system', 'probe', 'usage', 'store', 'runtime', 'horizon', 'history', 'advice', 'schedule'],
  ...['act', 'launch', 'evaluate', 'import', 'report'],
];

/** What each folder may import beside itself. An entry with a slash is one file. */
const MAY_IMPORT = {
  core: [],
  system: ['core'],
  runtime: ['core', 'system/tensorflow.js'],
  horizon: ['core', 'system/tensorflow.js'],
  advice: ['core', 'runtime'],
  schedule: ['core', 'horizon'],
  probe: ['core', 'system'],
  store: ['core', 'system', 'runtime'],
  usage: ['core', 'system', 'store'],
  history: ['core', 'runtime', 'advice', 'store'],
  launch: ['core', 'system', 'runtime', 'advice', 'probe', 'store', 'usage', 'history'],
  act: ['core', 'system', 'runtime', 'horizon', 'schedule', 'probe', 'store', 'usage', 'history', 'launch'],
  evaluate: ['core', 'runtime', 'horizon', 'advice', 'schedule'],
  import: ['core', 'system', 'runtime', 'store'],
  report: ['core', 'system', 'runtime', 'horizon', 'advice', 'store', 'history', 'evaluate'],
  adapters: LIBRARY,
  cli: LIBRARY,
  'index.ts': LIBRARY,
};

const inSource = (path) => relative(SOURCE, path).replaceAll(sep, '/');

export default {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const [from] = inSource(context.filename).split('/');
    const allowed = MAY_IMPORT[from];
    const check = (node) => {
      const specifier = (node.source ?? node.argument?.literal)?.value;
      if (typeof specifier !== 'string' || !specifier.startsWith('.')) return;
      const file = inSource(resolve(dirname(context.filename), specifier));
      const [to] = file.split('/');
      if (to !== from && !allowed.includes(to) && !allowed.includes(file))
        context.report({ node, message: `${from} may not import ${file}; see scripts/import-direction.js.` });
    };
    if (!allowed)
      return { Program: (node) => context.report({ node, message: `src/${from} is not in the layout.` }) };
    return {
      'ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration, ImportExpression, TSImportType':
        check,
    };
  },
};
