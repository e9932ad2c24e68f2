import { execa } from 'execa';

export async function timeCommand([program = '', ...args]: string[], cwd: string): Promise<number> {
  const start = performance.now();
  await execa(program, args, { cwd, stdio: 'ignore' });
  return (performance.now() - start) / 1000;
}
