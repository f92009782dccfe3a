// The page's frame: getting in, the three views, language and theme.

import { leave, visit } from './daemon.js'
import { byId, element, fill, withCommands } from './dom.js'
import { loadHealth } from './health.js'
import { otherLanguage, switchLanguage, t, translatePage } from './language.js'
import { loadPlaces } from './places.js'
import { loadMemories } from './timeline.js'
import { loadTurns } from './turns.js'

const HEALTH_EVERY_MS = 3000

const root = document.documentElement
const tabs = [...byId('views').querySelectorAll('button')]
const systemIsDark = matchMedia('(prefers-color-scheme: dark)')
let view = 'memories'
let admitted = false
/** @type {import('./daemon.js').Ending | undefined} */
let ending

function isDark() {
  return (localStorage.getItem('theme') ?? (systemIsDark.matches ? 'dark' : 'light')) === 'dark'
}

function drawFrame() {
  translatePage()
  root.style.colorScheme = isDark() ? 'dark' : 'light'
  byId('theme').textContent = isDark() ? t.light : t.dark
  byId('language').textContent = otherLanguage().name
  byId('language').lang = otherLanguage().tag
  for (const id of ['page', 'views', 'refresh']) byId(id).hidden = !admitted
  for (const tab of tabs) {
    tab.ariaCurrent = tab.value === view ? 'page' : null
    byId(tab.value).hidden = tab.value !== view
  }
  if (ending) {
    const words = [element('h2', {}, t.ended), element('p', {}, ...withCommands(t[ending]))]
    fill(byId('ended'), element('div', { class: 'ended' }, ...words))
  }
}

async function load() {
  drawFrame()
  if (!admitted) return
  loadHealth()
  // Should this fail, the view's own request for memories fails too and says why.
  await loadPlaces().catch(() => {})
  if (view === 'memories') await loadMemories()
  if (view === 'turns') await loadTurns()
}

async function watchHealth() {
  while (admitted) {
    await new Promise((resolve) => setTimeout(resolve, HEALTH_EVERY_MS))
    if (admitted && !document.hidden) await loadHealth()
  }
}

for (const tab of tabs) {
  tab.addEventListener('click', () => {
    view = tab.value
    load()
  })
}
byId('refresh').addEventListener('click', load)
byId('language').addEventListener('click', () => {
  switchLanguage()
  load()
})
byId('theme').addEventListener('click', () => {
  localStorage.setItem('theme', isDark() ? 'light' : 'dark')
  drawFrame()
})
systemIsDark.addEventListener('change', drawFrame)
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || view !== 'memories' || document.querySelector('dialog[open], #search:focus')) return
  event.preventDefault()
  byId('search').focus()
})
// A new link that is pasted into this tab differs only in its fragment, which loads nothing by itself.
addEventListener('hashchange', () => location.reload())

drawFrame()
ending = await visit(() => {
  admitted = true
  load()
  watchHealth()
})
admitted = false
leave()
drawFrame()
