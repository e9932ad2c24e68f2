import { workerThreads } from '../act/training/threads.js';
import { provideThreads } from '../forecast/usage/threads.js';
import { COMMANDS } from './commands.js';
import { runProgram } from './program.js';

provideThreads(workerThreads);
void runProgram(COMMANDS);
