// The chosen workspace's memories: newest first, or the best for what is being typed.

import { card } from './card.js'
import { ask, explain, newestOnly } from './daemon.js'
import { noteDialog } from './dialogs.js'
import { byId, element, fill, notice } from './dom.js'
import { day, t } from './language.js'
import { nameOf, pathOf } from './places.js'
import { wordsOf } from './text.js'
import { chosen, loadWorkspaces, onChoice } from './workspaces.js'

const MOST_HITS = 30

const TYPING_PAUSE_MS = 120

const search = /** @type {HTMLInputElement} */ (byId('search'))
const [list, found, older] = ['timeline', 'found', 'older'].map(byId)
const nextSignal = newestOnly()
/** @type {string | null} */
let cursor = null

export async function loadMemories() {
  await Promise.all([loadWorkspaces(), loadList()])
}

function loadList(pause = 0) {
  const { workspace, allWorkspaces } = chosen()
  byId('place').textContent = allWorkspaces ? t.allWorkspaces : nameOf(workspace)
  byId('folder').textContent = allWorkspaces ? '' : pathOf(workspace)
  older.hidden = true
  const query = search.value.trim().toWellFormed()
  return whileBusy(async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, pause))
    await (query ? showHits(query, signal) : showNewest(signal))
  }, list)
}

/** @param {(signal: AbortSignal) => Promise<void>} work @param {Element} [stale] What a failure must not leave. */
async function whileBusy(work, stale) {
  const signal = nextSignal()
  list.ariaBusy = 'true'
  try {
    await work(signal)
  } catch (error) {
    if (signal.aborted) return
    stale?.replaceChildren()
    fill(found, explain(error))
    found.scrollIntoView({ block: 'nearest' })
  }
  list.ariaBusy = 'false'
}

/** @param {string} text @param {AbortSignal} signal */
async function showHits(text, signal) {
  const { hits } = await ask('search', { ...chosen(), text, limit: MOST_HITS }, signal)
  const full = hits.length === MOST_HITS
  const words = wordsOf(text)
  fill(list, ...hits.map(({ record, passage }) => cardOf(record, { dated: true, match: { words, passage } })))
  const tally = full ? t.bestMatches(hits.length) : t.matches(hits.length)
  fill(found, hits.length ? element('p', { class: 'tally' }, tally) : notice(t.nothingFound))
}

/** @param {AbortSignal} signal */
async function showNewest(signal) {
  const page = await ask('list', chosen(), signal)
  fill(list)
  fill(found, !page.records.length && notice(t.empty))
  append(page)
}

/** @param {AbortSignal} signal */
async function showOlder(signal) {
  const page = await ask('list', { ...chosen(), cursor }, signal)
  fill(found)
  append(page)[0]?.focus()
}

/** @param {Replies['timeline']} page */
function append({ records, next }) {
  cursor = next
  older.hidden = !next
  return records.map((record) => {
    const heading = day(record.at)
    if (list.lastElementChild?.firstElementChild?.textContent !== heading) {
      list.append(element('div', { class: 'day' }, element('h3', {}, heading)))
    }
    const made = cardOf(record, {})
    list.lastElementChild?.append(made)
    return made
  })
}

/** @param {Memory} record @param {import('./card.js').Options} options */
function cardOf(record, options) {
  const { workspace, allWorkspaces } = chosen()
  return card(record, { ...options, placed: allWorkspaces || record.workspace !== workspace, onForgotten: remove })
}

/** In place, so that the reader keeps their position. A backend can forget more than was named. @param {string[]} ids */
function remove(ids) {
  const cards = [...list.querySelectorAll('article')]
  const gone = cards.filter((each) => ids.includes(each.dataset.id ?? ''))
  const left = cards.filter((each) => !gone.includes(each))
  const neighbour = left[cards.indexOf(gone[0])] ?? left.at(-1) ?? search
  for (const each of gone) each.remove()
  for (const emptied of list.querySelectorAll('.day:not(:has(article))')) emptied.remove()
  found.querySelector('.tally')?.replaceChildren(t.matches(left.length))
  neighbour.focus()
  left.length ? loadWorkspaces() : loadMemories()
}

onChoice(() => {
  scrollTo(0, 0)
  loadList()
})
older.addEventListener('click', () => whileBusy(showOlder))
// What an input method is still composing is not yet a word.
search.addEventListener('input', (event) => event.isComposing || loadList(TYPING_PAUSE_MS))
search.addEventListener('compositionend', () => loadList(TYPING_PAUSE_MS))
byId('add').addEventListener('click', () =>
  noteDialog(chosen().workspace, () => {
    search.value = ''
    loadMemories()
  }),
)
