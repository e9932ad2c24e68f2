// Builds dist/. With --no-types it skips the declarations, which take most of the time.
import { build } from 'tsup';

await build(process.argv.includes('--no-types') ? { dts: false } : {});
