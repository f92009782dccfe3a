// The Memories view: its toolbar, and a timeline or search results that grow as one scrolls.

import { noteDialog } from './corrections.js'
import { explain, newestOnly } from './daemon.js'
import { byId, element, fill, notice, update } from './dom.js'
import { spot } from './kept.js'
import { arrange } from './keyed.js'
import { t } from './language.js'
import { nameOf, pathOf } from './places.js'
import { Results } from './results.js'
import { Timeline } from './timeline.js'
import { chosen, loadWorkspaces, onChoice } from './workspaces.js'

const PAGE = 30
const TYPING_PAUSE_MS = 120

const [search, date] = /** @type {HTMLInputElement[]} */ (['search', 'date'].map(byId))
const [list, found, more, newest] = ['timeline', 'found', 'more', 'newest'].map(byId)
const nextSignal = newestOnly()
const nearTheEnd = new IntersectionObserver(
  (entries) => entries.at(-1)?.isIntersecting && list.ariaBusy !== 'true' && showMore(),
  { root: document, rootMargin: '800px' },
)
/** @type {Timeline | Results | undefined} */
let source
// While another view shows, and until the place is restored after it, scrolling says nothing of the reader's place.
let shown = false

/** Brings the view up to date, and leaves the reader where they were. */
export async function loadMemories() {
  shown = spot.view === 'memories'
  restorePlace()
  await Promise.all([loadWorkspaces(), loadList()])
}

export function leaveMemories() {
  shown = false
}

function loadList(pause = 0) {
  const choice = chosen()
  const text = spot.search.trim().toWellFormed()
  const current = (source ??= text ? new Results(choice, text) : new Timeline(choice, spot.date))
  byId('place').textContent = choice.allWorkspaces ? t.allWorkspaces : nameOf(choice.workspace)
  byId('folder').textContent = choice.allWorkspaces ? '' : pathOf(choice.workspace)
  date.disabled = Boolean(text)
  newest.hidden = Boolean(text) || !spot.date
  return drawAfter(current, async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, pause))
    await current.load(Math.max(PAGE, spot.loaded + (current.hasMore ? 0 : 1)), signal)
  })
}

function showMore() {
  const current = source
  if (current?.hasMore) drawAfter(current, (signal) => current.extend(PAGE, signal))
}

/** @param {Timeline | Results} current @param {(signal: AbortSignal) => Promise<void>} read */
async function drawAfter(current, read) {
  const signal = nextSignal()
  list.ariaBusy = 'true'
  // Only what is about to be replaced fades.
  list.classList.toggle('stale', !current.size)
  try {
    await read(signal)
    const { none, tally } = current.words
    update(found, current.size ? tally !== '' && element('p', { class: 'tally' }, tally) : notice(none))
    spot.loaded = current.size
    // Observing anew tells at once whether the end is still in sight.
    nearTheEnd.disconnect()
    nearTheEnd.observe(more)
  } catch (error) {
    if (signal.aborted) return
    fill(found, explain(error))
  }
  arrange(list, current.draw())
  more.hidden = !current.hasMore
  more.textContent = current.words.more
  list.classList.remove('stale')
  list.ariaBusy = 'false'
  restorePlace()
}

/** @param {Partial<import('./kept.js').Spot>} change */
function startOver(change, pause = 0) {
  Object.assign(spot, { loaded: 0, anchor: undefined }, change)
  source = undefined
  more.hidden = true
  scrollTo(0, 0)
  if (shown) loadList(pause)
}

function showNewest() {
  search.value = date.value = ''
  startOver({ search: '', date: '' })
}

function notePlace() {
  if (!shown || !list.childElementCount) return
  const first = [...list.querySelectorAll('article')].find((each) => each.getBoundingClientRect().top >= 0)
  spot.anchor = first && scrollY ? { id: first.dataset.id ?? '', top: first.getBoundingClientRect().top } : undefined
}

function restorePlace() {
  const { anchor } = spot
  const node = anchor && shown && list.querySelector(`[data-id="${CSS.escape(anchor.id)}"]`)
  if (node) scrollBy(0, node.getBoundingClientRect().top - anchor.top)
}

search.value = spot.search
date.value = spot.date
addEventListener('scroll', notePlace, { passive: true })
// Unfolding a text moves what is below it without any scrolling.
list.addEventListener('click', notePlace)
onChoice(() => startOver({}))
more.addEventListener('click', showMore)
newest.addEventListener('click', showNewest)
date.addEventListener('change', () => date.validity.valid && startOver({ date: date.value }))
const typed = () => startOver({ search: search.value }, TYPING_PAUSE_MS)
// What an input method is still composing is not yet a word.
search.addEventListener('input', (event) => event.isComposing || typed())
search.addEventListener('compositionend', typed)
byId('add').addEventListener('click', () => noteDialog(chosen().workspace, showNewest))
