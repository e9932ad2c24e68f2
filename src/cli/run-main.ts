import { dirname } from 'node:path';
import { setPackageRoot } from '../system/package-file.js';
import { runProgram } from './program.js';

setPackageRoot(dirname(dirname(__filename)));
void runProgram({ run: () => import('./commands/run.js') });
