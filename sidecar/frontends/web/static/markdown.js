// Markdown as elements. They are built from the parser's tokens, so no stored text is ever read as HTML.

import { element } from './dom.js'
import MarkdownIt from './vendor/markdown-it.js'

/** @import { Token } from './vendor/markdown-it.js' */
/** @typedef {(text: string) => (Node | string)[]} Decorate */

const parser = new MarkdownIt({ html: false })

/** @param {string} text @param {Decorate} decorate What each run of text becomes. */
export function markdown(text, decorate) {
  const root = document.createDocumentFragment()
  build(root, parser.parse(text, {}), decorate)
  return root
}

/** @param {ParentNode} root @param {Token[]} tokens @param {Decorate} decorate */
function build(root, tokens, decorate) {
  const open = [root]
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const parent = open[open.length - 1]
    if (token.nesting > 0) open.push(parent.appendChild(container(token)))
    else if (token.nesting < 0) open.pop()
    else if (token.type === 'inline') build(parent, token.children ?? [], decorate)
    else parent.append(...leaf(token, decorate))
  }
}

/** @param {Token} token */
function container(token) {
  if (token.type === 'link_open') return link(String(token.attrGet('href')))
  // A reply's headings are no part of the page's outline.
  if (token.type === 'heading_open') return element('p', { class: 'title', dir: 'auto' })
  const made = document.createElement(token.tag)
  const [start, style] = [token.attrGet('start'), token.attrGet('style')]
  if (start !== null) made.setAttribute('start', String(start))
  if (style) made.style.textAlign = String(style).replace('text-align:', '')
  if (['p', 'ul', 'ol', 'blockquote'].includes(token.tag)) made.dir = 'auto'
  if (token.tag === 'table') made.dir = 'ltr'
  return made
}

/** @param {Token} token @param {Decorate} decorate */
function leaf(token, decorate) {
  const text = decorate(token.content)
  switch (token.type) {
    case 'fence':
    case 'code_block':
      return [element('pre', { dir: 'ltr' }, element('code', {}, ...text))]
    case 'code_inline':
      return [element('code', { dir: 'ltr' }, ...text)]
    case 'softbreak':
    case 'hardbreak':
      return [element('br')]
    case 'hr':
      return [element('hr')]
    case 'image':
      return [link(String(token.attrGet('src')), ...(token.content ? text : [String(token.attrGet('src'))]))]
    default:
      return text
  }
}

/** Only a web address can be followed, and only by a click. @param {string} address @param {(Node | string)[]} text */
function link(address, ...text) {
  if (!/^https?:\/\//i.test(address)) return element('span', { title: address }, ...text)
  return element('a', { href: address, title: address, target: '_blank', rel: 'noopener noreferrer' }, ...text)
}
