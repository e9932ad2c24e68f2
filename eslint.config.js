import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const outerLayers = { group: ['**/cli/**', '**/adapters/**'], message: 'Nothing imports cli/ or adapters/.' };
const inputOutput = {
  regex: '^node:(fs|net|http|https|os|child_process|worker_threads)',
  message: 'This folder does no I/O: it is handed its clock, seed and worker pool.',
};

export default defineConfig(
  { ignores: ['dist', 'docs/reference', '.cache'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  {
    files: ['src/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // An async method with no await is how a check becomes a rejection instead of a throw.
      '@typescript-eslint/require-await': 'off',
      'max-lines': ['error', 300],
      'no-console': 'error',
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/cli/**', 'src/adapters/**'],
    rules: { 'no-restricted-imports': ['error', { patterns: [outerLayers] }] },
  },
  {
    files: ['src/{runtime,horizon,schedule}/**/*.ts'],
    rules: {
      'no-restricted-imports': ['error', { patterns: [outerLayers, inputOutput] }],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now' },
        { object: 'Math', property: 'random' },
      ],
    },
  },
);
