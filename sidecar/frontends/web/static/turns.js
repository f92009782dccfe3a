// What recent turns were given.

import { card } from './card.js'
import { ask, explain, newestOnly } from './daemon.js'
import { byId, element, fill, notice } from './dom.js'
import { moment, numeral, t } from './language.js'
import { nameOf, pathOf } from './places.js'

const list = byId('turn-list')
const nextSignal = newestOnly()

export async function loadTurns() {
  const signal = nextSignal()
  // What is there may quote a memory that was forgotten since.
  fill(list)
  try {
    const { turns } = await ask('turns', {}, signal)
    fill(list, turns.length ? element('div', { class: 'rows' }, ...turns.map(row)) : notice(t.noTurns))
  } catch (error) {
    if (!signal.aborted) fill(list, explain(error))
  }
}

/** @param {Turn} turn */
function row(turn) {
  const place = element('bdi', { title: pathOf(turn.workspace) }, nameOf(turn.workspace))
  const summary = element(
    'summary',
    {},
    element('span', { class: 'where' }, place, ' ', element('span', { class: 'muted' }, t.turn(turn.turn))),
    element('time', { datetime: turn.at, class: 'muted' }, moment(turn.at)),
    element('span', { class: turn.error ? 'given bad' : turn.chars ? 'given' : 'given muted' }, outcome(turn)),
    element('span', { class: 'took muted' }, `${numeral(Math.round(turn.ms))} ${t.milliseconds}`),
  )
  const details = element('details', {}, summary)
  const open = async () => {
    const session = element('p', { class: 'path' }, `${t.session} ${turn.session}`)
    details.append(element('div', { class: 'inside' }, ...(await given(turn)), session))
  }
  details.addEventListener('toggle', open, { once: true })
  return details
}

/** @param {Turn} turn */
function outcome({ error, chars, memories }) {
  if (error) return t.wentWithout
  if (!chars) return t.givenNothing
  return memories.length ? t.givenMemories(memories.length) : t.givenChars(chars)
}

/** @param {Turn} turn @returns {Promise<import('./dom.js').Child[]>} */
async function given({ error, chars, text, memories }) {
  if (error) return [notice(error, 'failure')]
  if (!chars) return [element('p', { class: 'muted' }, t.nothingFitted)]
  if (text !== null) return [element('div', { class: 'text exact' }, text)]
  if (!memories.length) return [element('p', { class: 'muted' }, t.textGone)]
  try {
    const page = await ask('list', { ids: memories, allWorkspaces: true, limit: 1000 })
    const records = memories.flatMap((id) => page.records.filter((record) => record.id === id))
    const missing = memories.length - records.length
    return [
      element('p', { class: 'muted' }, t.textGone, records.length > 0 && ` ${t.sources}`),
      ...records.map((record) => card(record, { dated: true })),
      missing > 0 && notice(t.sinceForgotten(missing)),
    ]
  } catch (failure) {
    return [explain(failure)]
  }
}
