// Who said what in a memory.

import { element } from './dom.js'
import { t } from './language.js'
import { storedText } from './text.js'

/** @param {Memory} memory @param {(text: string, isReply: boolean) => HTMLElement} show */
export function sidesOf(memory, show = (text, isReply) => storedText(text, { isReply })) {
  const said = [
    [memory.kind === 'note' ? t.note : memory.member ? t.member : t.you, memory.user, 'user'],
    [t.you, memory.quote ?? '', 'quote'],
    [t.assistant, memory.assistant, 'assistant'],
  ].filter(([, text]) => text)
  return element(
    'dl',
    { class: 'sides' },
    ...said.flatMap(([speaker, text, side]) => [
      element('dt', { class: side }, speaker),
      element('dd', { class: side }, show(text, side === 'assistant')),
    ]),
  )
}

/** Nothing for the reader's own words. @param {Memory} memory */
export function authorOf({ author, member }) {
  const names = [member, author === 'assistant' && t.assistant].filter(Boolean).join(' · ')
  return names !== '' && element('bdi', { class: 'chip author' }, t.writtenBy(names))
}
