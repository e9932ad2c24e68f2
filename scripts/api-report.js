// Compares the built declarations with the reports in api/. With --update it rewrites the reports instead.
import { mkdirSync, readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { ORIGINALS } from './declarations.js';

const update = process.argv.includes('--update');
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).flatMap((entry) =>
  entry.default ? [resolve(ORIGINALS, basename(entry.default.types))] : [],
);

mkdirSync('api', { recursive: true });
for (const entry of entries) {
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: entry,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: 'NodeNext', target: 'ES2023', types: ['node'], skipLibCheck: true },
          files: [entry],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: basename(entry, '.d.ts'),
        reportFolder: resolve('api'),
        reportTempFolder: resolve('.cache/api'),
      },
      // Doc comments and forgotten exports are typedoc's to check.
      messages: {
        extractorMessageReporting: { default: { logLevel: 'none', addToApiReportFile: false } },
        tsdocMessageReporting: { default: { logLevel: 'none' } },
      },
    },
  });
  const messageCallback = (message) => (message.handled = message.messageId.startsWith('console-'));
  const { apiReportChanged, errorCount } = Extractor.invoke(config, { localBuild: update, messageCallback });
  if (errorCount > 0 || (apiReportChanged && !update)) {
    console.error(
      `The API of ${basename(entry)} differs from its report. If that is meant: npm run api -- --update`,
    );
    process.exitCode = 1;
  }
}
