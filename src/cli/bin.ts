#!/usr/bin/env node
// `run` precedes every job, so it is built into one CommonJS file, which starts sooner than a graph of ES modules and
// whose compiled code can be cached. The other commands share the library's modules.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runCached } from './code-cache.js';

if (['run', '--version', '-V'].includes(process.argv[2] ?? '')) runCached(join(__dirname, 'run.cjs'));
else void import(pathToFileURL(join(__dirname, 'commands.js')).href);
