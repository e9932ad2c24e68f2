import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { ForerunError, messageOf } from '../core/errors.js';
import { formatInstant } from '../core/format.js';
import { groupBy } from '../core/statistics.js';
import { packageFile } from '../system/package-file.js';
import { about, counted, Markup, markup, note, type Section, table } from './html.js';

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
export async function page(title: string, sections: Section[]): Promise<string> {
  const { script, style } = await readAssets();
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${hash('sha256', script, 'base64')}'`;
  const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC';
  const groups = [...groupBy(sections, ({ kind }) => kind)];
  const overview = groups.map(([kind, members]) => {
    const rows = members.map(({ summary }, index) => {
      const [name, ...cells] = Object.values(summary);
      return [markup`<a href="#${kind}-${index + 1}">${name}</a>`, ...cells];
    });
    return table(Object.keys(members[0]!.summary), rows, kind === 'job' ? 3 : 1);
  });
  const bodies = groups.map(([kind, members]) =>
    members.map(
      ({ summary, body }, index) =>
        markup`<section id="${kind}-${index + 1}"><p class="kind">${kind}</p><h2>${Object.values(summary)[0]}</h2>${body}</section>\n`,
    ),
  );
  const contents = groups.map(([kind, members]) => counted(members.length, kind));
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
<header><h1>${title}</h1>${about(...contents, `made ${formatInstant(Date.now())}`, `times in ${zone}`)}</header>
<main>
${sections.length > 1 && markup`<nav aria-label="Overview">${overview}</nav>`}
${groups.length === 0 ? EMPTY : markup`<noscript>${note('The charts need JavaScript.')}</noscript>`}
${bodies}
</main>
<script type="module">${new Markup(script)}</script>
</body>
</html>
`.text;
}
