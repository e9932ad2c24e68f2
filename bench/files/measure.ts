import { execa } from 'execa';

export interface Cost {
  seconds: number;
  peakMegabytes: number;
}

/** Runs a program that ends its standard error with its peak resident memory in KiB. */
export async function measure(program: string, args: string[]): Promise<Cost> {
  const { stderr, durationMs } = await execa(program, args, { stdout: 'ignore' });
  return { seconds: durationMs / 1000, peakMegabytes: (Number(/\d+$/.exec(stderr)?.[0]) * 1024) / 1e6 };
}

const REPORT_PEAK = `data:text/javascript,process.on('exit', () => console.error(process.resourceUsage().maxRSS))`;

export function measureCommand(args: string[]): Promise<Cost> {
  return measure(process.execPath, ['--import', REPORT_PEAK, 'dist/cli.cjs', ...args]);
}
