// Builds the native probes and dist/. With --no-types it skips the declarations, which take most of the time.
import { rmSync } from 'node:fs';
import { build } from 'tsup';
import '../native-probes/build.js';

rmSync('dist', { recursive: true, force: true });
await build(process.argv.includes('--no-types') ? { dts: false } : {});
