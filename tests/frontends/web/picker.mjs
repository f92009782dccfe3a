// The PyPI build of dsh 0.2.1 lacks a package without which its web UI does not start. This row stands in for it.
import { registerHooks } from 'node:module'

const source = 'export class DirectoryPickerError extends Error {}'

registerHooks({
  resolve: (name, context, next) =>
    name === '@deepseek-ai/dsh-host-directory-picker'
      ? { url: `data:text/javascript,${source}`, shortCircuit: true }
      : next(name, context),
})

export function apply() {}
