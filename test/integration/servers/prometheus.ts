import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { findProgram, freePort, serverFolder, startServer } from './process.js';

/** Runs until the current test ends. `targets` maps job names to ports; `history` is OpenMetrics text to start with. */
export async function startPrometheus({ targets = {}, history }) {
  const [folder, port] = [serverFolder('prometheus'), await freePort()];
  const [config, data, input] = ['config.yml', 'data', 'history.txt'].map((name) => join(folder.path, name));
  const scrapes = Object.entries(targets).map(([job, target]) => ({
    job_name: job,
    static_configs: [{ targets: [`127.0.0.1:${target}`] }],
  }));
  writeFileSync(config, JSON.stringify({ global: { scrape_interval: '1s' }, scrape_configs: scrapes }));
  if (history) {
    writeFileSync(input, history);
    await execa(findProgram('promtool'), ['tsdb', 'create-blocks-from', 'openmetrics', input, data]);
  }
  const url = `http://127.0.0.1:${port}`;
  const args = [
    `--config.file=${config}`,
    `--storage.tsdb.path=${data}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const stop = await startServer('prometheus', args, async () => (await fetch(`${url}/-/ready`)).ok);
  onTestFinished(() => stop().then(folder.remove));
  return url;
}
