// What recent turns asked, and what they were given.

import { card } from './card.js'
import { charts } from './chart.js'
import { ask, explain, GONE, isRefusal, newestOnly } from './daemon.js'
import { byId, element, fill, notice, update } from './dom.js'
import { arrange, Keyed } from './keyed.js'
import { moment, numeral, t } from './language.js'
import { nameOf, pathOf } from './places.js'

/** @import { Child } from './dom.js' */

const list = byId('turn-list')
const nextSignal = newestOnly()
/** @type {Keyed<ReturnType<typeof row>>} */
const rows = new Keyed()

export async function loadTurns() {
  const signal = nextSignal()
  try {
    const { turns, usage } = await ask('turns', {}, signal)
    rows.begin()
    const nodes = turns.map((turn) => rows.get([turn.session, turn.at], row)(turn))
    arrange(list, nodes)
    fill(byId('charts'), ...charts(usage))
    update(byId('turns-note'), !turns.length && notice(t.noTurns))
  } catch (error) {
    if (signal.aborted) return
    // What is there may quote a memory that was forgotten since.
    fill(list)
    fill(byId('turns-note'), explain(error))
  }
}

/** A function that shows a turn's latest report in one and the same element. */
function row() {
  const summary = element('summary')
  const inside = element('div', { class: 'inside' })
  const details = element('details', {}, summary, inside)
  const nextSignal = newestOnly()
  /** @type {Turn} */
  let current

  async function unfold() {
    const signal = nextSignal()
    const parts = details.open ? await everything(current, signal) : []
    if (!signal.aborted) update(inside, ...parts)
  }

  details.addEventListener('toggle', unfold)
  return (/** @type {Turn} */ turn) => {
    current = turn
    update(summary, ...headline(turn))
    unfold()
    return details
  }
}

/** @param {Turn} turn */
function headline(turn) {
  const place = element('bdi', { title: pathOf(turn.workspace) }, nameOf(turn.workspace))
  const when = element('time', { datetime: turn.at }, moment(turn.at))
  const calls = turn.calls.flatMap(({ name }) => [' ', element('code', {}, name)])
  return [
    element('span', { class: turn.prompt ? 'prompt' : 'prompt muted', dir: 'auto' }, turn.prompt ?? t.promptNotKept),
    element('span', { class: 'where muted' }, place, ` · ${t.turn(turn.turn)} · `, when, ...calls),
    element('span', { class: turn.error ? 'given bad' : turn.chars ? 'given' : 'given muted' }, outcome(turn)),
    element('span', { class: 'took muted' }, `${numeral(Math.round(turn.ms))} ${t.milliseconds}`),
  ]
}

/** @param {Turn} turn */
function outcome({ error, chars, tokens, memories }) {
  if (error) return t.wentWithout
  if (!chars) return t.givenNothing
  return [memories.length && t.memoryCount(memories.length), t.tokenCount(tokens)].filter(Boolean).join(' · ')
}

/** @param {Turn} turn @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function everything(turn, signal) {
  const parts = await Promise.all([recalled(turn, signal), ...turn.calls.map((call) => called(call, turn, signal))])
  return [...parts.flat(), element('p', { class: 'path' }, `${t.session} ${turn.session}`)]
}

/** @param {ToolCall} call @param {Turn} turn @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function called({ name, memories, error }, turn, signal) {
  const heading = element('h3', {}, `${t.modelCalled} `, element('code', {}, name))
  if (error) return [heading, notice(error, 'failure')]
  return [heading, ...(memories.length ? await sources(memories, turn, signal) : [notice(t.nothingFound)])]
}

/** @param {Turn} turn @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function recalled(turn, signal) {
  const { error, chars, text, memories, silence } = turn
  if (error) return [notice(error, 'failure')]
  const why = element('p', { class: 'muted' }, silence ? t.silences[silence] : t.nothingFitted)
  if (!chars) return [why]
  const exact =
    text === null
      ? [element('p', { class: 'muted' }, t.textGone)]
      : [element('h3', {}, t.exactText), element('div', { class: 'text exact' }, text)]
  return [silence && why, ...(await sources(memories, turn, signal)), ...exact]
}

/** @param {string[]} ids @param {Turn} turn @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function sources(ids, { workspace }, signal) {
  const opened = (/** @type {string} */ id) =>
    ask('open', { id, workspace }, signal).then(
      ({ record }) => [record],
      (error) => (isRefusal(error, GONE) ? [] : Promise.reject(error)),
    )
  try {
    const records = (await Promise.all(ids.map(opened))).flat()
    const missing = ids.length - records.length
    return [
      ...records.map((record) => card(record, { dated: true, alone: true }).node),
      missing > 0 && notice(t.sinceForgotten(missing)),
    ]
  } catch (failure) {
    return [explain(failure)]
  }
}
