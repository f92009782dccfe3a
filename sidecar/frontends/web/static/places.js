// What workspaces are called.

import { ask } from './daemon.js'
import { t } from './language.js'

export const GLOBAL = '*'
const HASHED = /^dsh-workspace:([0-9a-f]{8})[0-9a-f]{56}$/

/** The workspace of the folder in which `dsh-memory ui` ran. @type {string | null} */
export let here = null
/** @type {Map<string | null, string>} */
let folders = new Map()

export async function loadPlaces() {
  const reply = await ask('here')
  here = reply.workspace
  folders = new Map(Object.entries(reply.folders))
}

/** @param {string | null} workspace */
export function nameOf(workspace) {
  const folder = folders.get(workspace)
  if (folder) return folder.split(/[\\/]/).findLast(Boolean) ?? folder
  if (workspace === null) return t.noWorkspace
  if (workspace === GLOBAL) return t.globalNotes
  if (workspace === 'dsh-workspace:global') return t.noFolder
  return workspace.replace(HASHED, `${t.unknownFolder} $1`)
}

/** @param {string | null} workspace */
export function pathOf(workspace) {
  return workspace === GLOBAL ? t.globalNotesHint : (folders.get(workspace) ?? '')
}
