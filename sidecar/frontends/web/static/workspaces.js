// The list of workspaces, and which of them is chosen.

import { ask, explain, newestOnly } from './daemon.js'
import { byId, element, fill } from './dom.js'
import { numeral, t } from './language.js'
import { GLOBAL, here, nameOf, pathOf } from './places.js'

/** @typedef {{workspace: string | null, allWorkspaces: boolean}} Choice */

const list = byId('workspaces')
const nextSignal = newestOnly()
/** @type {Choice | undefined} */
let picked

/** @returns {Choice} */
export function chosen() {
  return picked ?? { workspace: here, allWorkspaces: false }
}

/** @param {() => void} listener */
export function onChoice(listener) {
  list.addEventListener('change', listener)
}

export async function loadWorkspaces() {
  const signal = nextSignal()
  try {
    draw((await ask('workspaces', {}, signal)).workspaces)
    fill(byId('workspaces-note'))
  } catch (error) {
    if (signal.aborted) return
    draw(null)
    fill(byId('workspaces-note'), explain(error))
  }
}

/** @param {Workspace[] | null} found Null when the backend cannot tell. */
function draw(found) {
  const counts = new Map(found?.map(({ workspace, count }) => [workspace, count]))
  const listed = new Set([here, ...counts.keys(), chosen().workspace])
  const names = [...listed].map(nameOf)
  const rows = [...listed]
    .sort((one, other) => Number(one === GLOBAL) - Number(other === GLOBAL))
    .map((workspace) => {
      const name = nameOf(workspace)
      const shared = names.indexOf(name) !== names.lastIndexOf(name)
      const count = found && (counts.get(workspace) ?? 0)
      return row({ workspace, allWorkspaces: false }, name, count, shared ? pathOf(workspace) : '')
    })
  if (found) {
    const total = found.reduce((sum, { count }) => sum + count, 0)
    rows.unshift(row({ workspace: here, allWorkspaces: true }, t.allWorkspaces, total, ''))
  }
  const hadFocus = list.contains(document.activeElement)
  fill(list, ...rows)
  if (hadFocus) /** @type {HTMLElement | null} */ (list.querySelector(':checked'))?.focus()
}

/** @param {Choice} choice @param {string} name @param {number | null} count @param {string} path */
function row(choice, name, count, path) {
  const radio = element('input', { type: 'radio', name: 'workspace' })
  radio.checked = choice.workspace === chosen().workspace && choice.allWorkspaces === chosen().allWorkspaces
  radio.addEventListener('change', () => {
    picked = choice
  })
  return element(
    'label',
    { title: choice.allWorkspaces ? '' : pathOf(choice.workspace) },
    radio,
    element('bdi', { class: 'name' }, name),
    count !== null && element('span', { class: 'count' }, numeral(count)),
    path ? element('bdi', { class: 'path' }, path) : null,
  )
}
