#!/usr/bin/env node
// `run` precedes every job, so it is built into this one CommonJS file, which starts a third sooner than a graph of
// ES modules. The other commands share the library's modules.
import { pathToFileURL } from 'node:url';
import { packageFile } from '../system/package-file.js';
import { runProgram } from './program.js';

if (process.argv[2] === 'run') void runProgram([['run', () => import('./commands/run.js')]]);
else void import(pathToFileURL(packageFile('dist/commands.js')).href);
