import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import importDirection from './scripts/import-direction.js';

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
    plugins: { forerun: { rules: { 'import-direction': importDirection } } },
    rules: {
      'forerun/import-direction': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // An async method with no await is how a check becomes a rejection instead of a throw.
      '@typescript-eslint/require-await': 'off',
      'max-lines': ['error', 300],
      'no-console': 'error',
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/store/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: 'MemberExpression[property.name="session"] > Identifier.property',
          message: "Only store/ knows a store's session.",
        },
      ],
    },
  },
  {
    files: ['src/{core,model,forecast,advice,schedule}/**/*.ts'],
    rules: {
      'no-restricted-imports': ['error', { patterns: [inputOutput] }],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now' },
        { object: 'Math', property: 'random' },
      ],
    },
  },
);
