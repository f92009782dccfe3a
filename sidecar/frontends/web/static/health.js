// The backend's health and backlog. Trouble shows at the top of every view.

import { changed } from './changes.js'
import { ask, explain, newestOnly } from './daemon.js'
import { byId, element, notice, update, withCommands } from './dom.js'
import { numeral, t } from './language.js'

const COUNTS = /** @type {const} */ (['pending', 'parked', 'kept', 'declined', 'restarts'])

const nextSignal = newestOnly()
/** @type {string | undefined} */
let seen

/** Also how the page learns of changes that were made elsewhere. */
export async function loadHealth() {
  const signal = nextSignal()
  try {
    const { backend, others, revision } = await ask('health', {}, signal)
    const now = `${revision} ${backend.state === 'ready'}`
    if (now !== (seen ?? now)) changed()
    seen = now
    update(byId('trouble'), ...trouble(backend))
    update(
      byId('backends'),
      panel(backend),
      others.length > 0 && element('h3', {}, t.otherBackends),
      ...others.map((other) => panel(other, ...trouble(other))),
      element('p', { class: 'muted' }, ...withCommands(t.doctor)),
    )
  } catch (error) {
    if (!signal.aborted) update(byId('trouble'), explain(error))
  }
}

/** A turn that waits for a moment on its way to a sound backend is no trouble. @param {Backend} backend */
function trouble({ lastError, notice: news, pending, parked, state }) {
  return [
    news ? notice(news, 'warning') : null,
    lastError !== null && state !== 'ready' && notice(`${t.lastFailure} ${lastError}`, 'failure'),
    (parked > 0 || (pending > 0 && state !== 'ready')) && notice(t.backlog(pending, parked), 'warning'),
  ]
}

/** @param {Backend} backend @param {import('./dom.js').Child[]} first */
function panel(backend, ...first) {
  const { embedding, indexBacklog, providers } = backend
  // What is said of a missing model already tells how it searches.
  const how = embedding?.state === 'missing' ? '' : t.byWords
  const search = embedding?.state === 'ready' ? [t.byMeaning, embedding.model] : [how, embedding?.detail]
  const facts = [
    pair(t.target, backend.target),
    backend.lastError !== null && backend.state === 'ready' && pair(t.lastFailure, backend.lastError),
    embedding && pair(t.searchBy, search.filter(Boolean).join(' · ')),
    embedding?.state === 'ready' && indexBacklog ? pair(t.toEmbed, numeral(indexBacklog)) : null,
    providers?.length ? pair(t.providers, providers.join(', ')) : null,
  ]
  const name = element('h3', {}, t.backends[backend.engine ?? backend.mode])
  return element(
    'div',
    { class: 'card backend' },
    element('header', {}, name, element('span', { class: `chip ${backend.state}` }, t.states[backend.state])),
    ...first,
    element('dl', { class: 'counts' }, ...COUNTS.map((count) => pair(t[count], numeral(backend[count])))),
    element('dl', { class: 'facts' }, ...facts),
    ...[backend.busy, ...backend.notes].map((note) => (note ? notice(note, 'warning') : null)),
  )
}

/** @param {string} name @param {string} value */
function pair(name, value) {
  return element('div', {}, element('dt', {}, name), element('dd', {}, ...withCommands(value)))
}
