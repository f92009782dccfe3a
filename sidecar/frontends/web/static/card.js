// One memory, with the buttons that open and correct it.

import { editDialog, forgetDialog } from './corrections.js'
import { ask, explain } from './daemon.js'
import { openDialog } from './dialog.js'
import { button, element, fill } from './dom.js'
import { clock, moment, t } from './language.js'
import { nameOf, pathOf } from './places.js'
import { authorOf, sidesOf } from './sides.js'
import { storedText } from './text.js'

/**
 * @typedef {object} Options
 * @property {boolean} [dated] No heading above it gives the day.
 * @property {boolean} [placed] Its workspace is not obvious.
 * @property {boolean} [alone] Its thread is not around it, so it offers to open that.
 * @property {boolean} [whole] Long text is not folded.
 * @property {import('./text.js').Match} [match]
 */

/** `show` takes a newer version of the memory. @typedef {{node: HTMLElement, show: (memory: Memory) => void}} Card */

let cards = 0

/** @param {Memory} memory @param {Options} options @returns {Card} */
export function card(memory, options) {
  const label = `memory-${cards++}`
  const node = element('article', { class: `card ${memory.kind}`, tabindex: '-1', 'aria-labelledby': label })
  const about = { class: 'quiet', 'aria-describedby': label }
  const { at, workspace } = memory
  const header = element(
    'header',
    {},
    at ? element('time', { datetime: at }, options.dated ? moment(at) : clock(at)) : null,
    authorOf(memory),
    options.placed && element('bdi', { class: 'chip', title: pathOf(workspace) }, nameOf(workspace)),
    element(
      'div',
      { class: 'actions' },
      options.alone && memory.session !== null && button(t.open, () => threadDialog(memory.id, workspace), about),
      !memory.member && button(t.edit, () => editDialog(memory, show), about),
      !memory.member && button(t.forget, () => forgetDialog(memory, () => remove(node)), about),
    ),
  )

  function sides() {
    const made = sidesOf(memory, (text, isReply) => storedText(text, { ...options, isReply }))
    made.querySelector('.text')?.setAttribute('id', label)
    node.dataset.id = memory.id
    return made
  }

  /** @param {Memory} current */
  function show(current) {
    const same = current.id === memory.id && current.user === memory.user && current.assistant === memory.assistant
    memory = current
    if (!same) node.lastElementChild?.replaceWith(sides())
  }

  fill(node, header, sides())
  return { node, show }
}

/** The focus goes to a neighbour, so that a keyboard keeps its place. @param {HTMLElement} node */
function remove(node) {
  const all = [...(node.closest('dialog, [data-view]')?.querySelectorAll('article') ?? [])]
  const place = all.indexOf(node)
  node.remove()
  ;(all[place + 1] ?? all[place - 1])?.focus({ preventScroll: true })
}

/** A memory in full, among the turns that belong with it. @param {string} id @param {string | null} workspace */
export async function threadDialog(id, workspace) {
  const list = element('div', { class: 'inside', 'aria-busy': 'true' })
  const closing = (/** @type {HTMLDialogElement} */ dialog) => element('footer', {}, button(t.close, () => dialog.close()))
  openDialog(t.threadTitle, (dialog) => [list, closing(dialog)], { class: 'wide' })
  try {
    const { record, thread } = await ask('open', { id, workspace })
    const nodes = thread.map((each) => card(each, { dated: true, whole: each.id === record.id }).node)
    const ids = [`${t.memory} ${record.id}`, record.session && `${t.session} ${record.session}`].filter(Boolean)
    fill(list, ...nodes, element('p', { class: 'path' }, ids.join(' · ')))
    nodes.find((node) => node.dataset.id === record.id)?.focus()
  } catch (error) {
    fill(list, explain(error))
  }
  list.ariaBusy = null
}
