// The page's frame: getting in, the views, language and theme.

import { onChange } from './changes.js'
import { leave, visit } from './daemon.js'
import { byId, element, fill, withCommands } from './dom.js'
import { loadHealth } from './health.js'
import { hostTheme, inDsh } from './host.js'
import { choice, choose, spot } from './kept.js'
import { otherLanguage, switchLanguage, t, translatePage } from './language.js'
import { leaveMemories, loadMemories } from './memories.js'
import { loadPlaces } from './places.js'
import { loadStanding } from './standing.js'
import { loadTurns } from './turns.js'
import { chooseAtFirst } from './workspaces.js'

const HEALTH_EVERY_MS = 2000
/** @type {Record<string, () => Promise<void>>} */
const LOADERS = { memories: loadMemories, standing: loadStanding, turns: loadTurns }

const root = document.documentElement
const tabs = [...byId('views').querySelectorAll('button')]
const systemIsDark = matchMedia('(prefers-color-scheme: dark)')
let admitted = false
/** @type {import('./daemon.js').Ending | undefined} */
let ending

function isDark() {
  return (choice('theme') ?? hostTheme() ?? (systemIsDark.matches ? 'dark' : 'light')) === 'dark'
}

function drawFrame() {
  translatePage()
  root.style.colorScheme = isDark() ? 'dark' : 'light'
  byId('theme').textContent = isDark() ? t.light : t.dark
  byId('language').textContent = otherLanguage().name
  byId('language').lang = otherLanguage().tag
  for (const id of ['page', 'views', 'refresh']) byId(id).hidden = !admitted
  for (const tab of tabs) {
    tab.ariaCurrent = tab.value === spot.view ? 'page' : null
    byId(tab.value).hidden = tab.value !== spot.view
  }
  if (ending) {
    const words = [element('h2', {}, t.ended), element('p', {}, ...withCommands(t[ending]))]
    fill(byId('ended'), element('div', { class: 'ended' }, ...words))
  }
}

async function loadView() {
  if (!admitted) return
  // Should this fail, the view's own request fails too and says why.
  await Promise.allSettled([loadPlaces(), chooseAtFirst()])
  await LOADERS[spot.view]?.()
}

async function load() {
  drawFrame()
  if (admitted) await Promise.all([loadHealth(), loadView()])
}

async function watchHealth() {
  while (admitted) {
    await new Promise((resolve) => setTimeout(resolve, HEALTH_EVERY_MS))
    if (admitted && !document.hidden) await loadHealth()
  }
}

for (const tab of tabs) {
  tab.addEventListener('click', () => {
    leaveMemories()
    scrollTo(0, 0)
    spot.view = tab.value
    load()
  })
}
onChange(loadView)
byId('refresh').addEventListener('click', load)
byId('language').addEventListener('click', () => {
  switchLanguage()
  load()
})
byId('theme').addEventListener('click', () => {
  choose('theme', isDark() ? 'light' : 'dark')
  drawFrame()
})
systemIsDark.addEventListener('change', drawFrame)
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || spot.view !== 'memories' || document.querySelector('dialog[open], #search:focus')) return
  event.preventDefault()
  byId('search').focus()
})
// A new link that is pasted into this tab differs only in its fragment, which loads nothing by itself.
addEventListener('hashchange', () => location.reload())

function start() {
  admitted = true
  load()
  watchHealth()
}

history.scrollRestoration = 'manual'
root.classList.toggle('in-dsh', inDsh)
if (inDsh) start()
else {
  drawFrame()
  ending = await visit(start)
  admitted = false
  leave()
  drawFrame()
}
