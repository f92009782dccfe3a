// One memory, with the buttons that correct it.

import { editDialog, forgetDialog } from './dialogs.js'
import { button, element, fill } from './dom.js'
import { clock, moment, t } from './language.js'
import { nameOf, pathOf } from './places.js'
import { storedText } from './text.js'

/**
 * @typedef {object} Options
 * @property {boolean} [dated] No heading above it gives the day.
 * @property {boolean} [placed] Its workspace is not obvious.
 * @property {import('./text.js').Match} [match]
 * @property {(ids: string[]) => void} [onForgotten] Without it, the card is only to be read.
 */

let cards = 0

/** @param {Memory} memory @param {Options} options */
export function card(memory, options) {
  const label = `memory-${cards++}`
  const article = element('article', { class: `card ${memory.kind}`, tabindex: '-1', 'aria-labelledby': label })
  const sides = element('dl', { class: 'sides' })

  /** @param {Memory} current */
  function show(current) {
    memory = current
    article.dataset.id = memory.id
    const said = [
      [memory.kind === 'note' ? t.note : t.you, memory.user, 'user'],
      [t.assistant, memory.assistant, 'assistant'],
    ].filter(([, text]) => text)
    fill(
      sides,
      ...said.flatMap(([speaker, text, side]) => [
        element('dt', { class: side }, speaker),
        element('dd', { class: side }, storedText(text, options.match)),
      ]),
    )
    sides.querySelector('.text')?.setAttribute('id', label)
  }

  const { onForgotten } = options
  const about = { class: 'quiet', 'aria-describedby': label }
  const actions =
    onForgotten &&
    element(
      'div',
      { class: 'actions' },
      button(t.edit, () => editDialog(memory, show), about),
      button(t.forget, () => forgetDialog(memory, onForgotten), about),
    )
  const { at, workspace } = memory
  const header = element(
    'header',
    {},
    at ? element('time', { datetime: at }, options.dated ? moment(at) : clock(at)) : null,
    options.placed && element('bdi', { class: 'chip', title: pathOf(workspace) }, nameOf(workspace)),
    actions,
  )
  fill(article, header, sides)
  show(memory)
  return article
}
