import js from '@eslint/js'
import globals from 'globals'

export default [
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { files: ['tests/**', 'ops/**'], languageOptions: { globals: globals.node } },
  { files: ['api/**'], languageOptions: { globals: globals.browser } },
]
