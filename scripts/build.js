// Builds the native probes and dist/. With --no-types it skips the declarations, which take most of the time.
import { build } from 'tsup';
import '../native-probes/build.js';

await build(process.argv.includes('--no-types') ? { dts: false } : {});
