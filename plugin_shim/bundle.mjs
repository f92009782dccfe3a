// What `dsh plugin add` loads: it runs the package's row, unless a patch file inserts that row too.
import * as plugin from './index.mjs'

export const name = 'memory-sidecar-package'

/** @param {any} ctx @param {{id: string, disabled?: unknown, config?: Record<string, any>}[]} rows */
export async function apply(ctx, [row]) {
  if (row && !row.disabled && !ctx.fiber.entry.parent.tree.store[row.id]) await plugin.apply(ctx, row.config)
}
