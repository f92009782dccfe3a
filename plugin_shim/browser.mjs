// A row that does nothing. dsh loads client.js for a row that names a file of this package, but not for bundle.mjs's.
export const name = 'memory-sidecar-browser'

export function apply() {}
