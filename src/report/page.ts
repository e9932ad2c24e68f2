import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { ForerunError, messageOf } from '../core/errors.js';
import { formatInstant } from '../core/format.js';
import { packageFile } from '../system/package-file.js';
import { counted, Markup, markup, type Section, table } from './html.js';
import { JOB_COLUMNS } from './job-section.js';
import { PIPELINE_COLUMNS } from './pipeline-section.js';
import { QUEUE_COLUMNS } from './scaling-section.js';
import { WORKLOAD_COLUMNS } from './workload-section.js';

/** In the order in which they are joined into one script. */
const SCRIPTS = ['plot.js', 'job-chart.js', 'usage-chart.js', 'main.js'];
/** Joined, they share one scope. */
const MODULE_SYNTAX = /^import [^;]*;$|^export /gm;

const EMPTY = markup`<section class="empty"><h2>Nothing to show yet</h2>
<p>Wrap a job, and from its second run on it is predicted:</p><pre>forerun run --job etl -- ./etl.sh</pre>
<p>Start from the history that you already have:</p><pre>forerun import runs.csv --job etl</pre>
<p>Follow what a workload uses:</p><pre>forerun watch --help</pre>
<p class="note">If you expected runs here, check <code>--store</code>, <code>FORERUN_STORE</code> and <code>--since</code>.</p></section>`;

async function readAssets(): Promise<{ script: string; style: string }> {
  const join = async (paths: string[]): Promise<string> =>
    // A browser turns CRLF into LF before it checks a script's hash.
    (await Promise.all(paths.map((path) => readFile(path, 'utf8')))).join('\n').replaceAll('\r\n', '\n');
  try {
    const own = (name: string): string => packageFile(`src/report/assets/${name}`);
    const plot = (name: string): string =>
      createRequire(packageFile('package.json')).resolve(`uplot/dist/${name}`);
    return {
      script: (await join([plot('uPlot.iife.min.js'), ...SCRIPTS.map(own)])).replace(MODULE_SYNTAX, ''),
      style: await join([plot('uPlot.min.css'), own('page.css'), own('charts.css')]),
    };
  } catch (cause) {
    const message = `The report's script and styles cannot be read: ${messageOf(cause)}`;
    throw new ForerunError('UNSUPPORTED', message, { cause });
  }
}

/** The whole document. Its policy lets nothing load, and no script run but its own. */
export async function page(
  title: string,
  jobs: Section[],
  pipelines: Section[],
  workloads: Section[],
  queues: Section[],
): Promise<string> {
  const { script, style } = await readAssets();
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${hash('sha256', script, 'base64')}'`;
  const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC';
  const groups = [
    { kind: 'job', sections: jobs, columns: JOB_COLUMNS, textColumns: 3 },
    { kind: 'execution', sections: pipelines, columns: PIPELINE_COLUMNS },
    { kind: 'workload', sections: workloads, columns: WORKLOAD_COLUMNS },
    { kind: 'queue', sections: queues, columns: QUEUE_COLUMNS },
  ].filter(({ sections }) => sections.length > 0);
  const overview = groups.map(({ kind, sections, columns, textColumns }) =>
    table(
      columns,
      sections.map(({ name, summary }, index) => [
        markup`<a href="#${kind}-${index + 1}">${name}</a>`,
        ...summary,
      ]),
      textColumns,
    ),
  );
  const bodies = groups.map(({ kind, sections }) =>
    sections.map(
      ({ name, body }, index) =>
        markup`<section id="${kind}-${index + 1}"><p class="kind">${kind}</p><h2>${name}</h2>${body}</section>\n`,
    ),
  );
  const contents = groups.map(({ kind, sections }) => `${counted(sections.length, kind)} · `);
  return markup`<!doctype html>
<html lang="en" data-zone="${zone}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>${new Markup(style)}</style>
</head>
<body>
<header><h1>${title}</h1><p class="about">${contents}made ${formatInstant(Date.now())} · times in ${zone}</p></header>
<main>
${groups.flatMap(({ sections }) => sections).length > 1 && markup`<nav aria-label="Overview">${overview}</nav>`}
${groups.length === 0 ? EMPTY : markup`<noscript><p class="note">The charts need JavaScript.</p></noscript>`}
${bodies}
</main>
<script type="module">${new Markup(script)}</script>
</body>
</html>
`.text;
}
