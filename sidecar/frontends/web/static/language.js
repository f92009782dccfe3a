// The reader's language: the page's words, dates and numbers.

import { en } from './en.js'
import { hostLanguage } from './host.js'
import { choice, choose } from './kept.js'
import { zh } from './zh.js'

const preferred = choice('language') ?? hostLanguage ?? navigator.languages.find((tag) => /^(en|zh)\b/.test(tag))

export let t = preferred?.startsWith('zh') ? zh : en

export function otherLanguage() {
  return t === en ? zh : en
}

export function switchLanguage() {
  t = otherLanguage()
  choose('language', t.tag)
}

/** Fills in the words that index.html names. */
export function translatePage() {
  document.documentElement.lang = t.tag
  const words = /** @type {Record<string, any>} */ (t)
  for (const node of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('[data-text], [data-label]'))) {
    const { text, label, placeholder } = node.dataset
    if (text) node.textContent = words[text]
    if (label) node.setAttribute('aria-label', words[label])
    if (placeholder) node.setAttribute('placeholder', words[placeholder])
  }
}

/** The browser's own variant of the language, such as en-GB, decides how dates look. */
function locale() {
  return navigator.languages.find((tag) => tag.startsWith(t.tag.slice(0, 2))) ?? t.tag
}

/** @param {number} number */
export function numeral(number) {
  return number.toLocaleString(locale())
}

/** @param {string} at */
export function day(at) {
  return new Date(at).toLocaleDateString(locale(), { dateStyle: 'full' })
}

/** @param {string} at */
export function clock(at) {
  return new Date(at).toLocaleTimeString(locale(), { timeStyle: 'short' })
}

/** @param {string} at */
export function moment(at) {
  return new Date(at).toLocaleString(locale(), { dateStyle: 'medium', timeStyle: 'short' })
}

/** @param {Date} date */
export function shortDay(date) {
  return date.toLocaleDateString(locale(), { month: 'short', day: 'numeric' })
}

/** @param {number} share */
export function percent(share) {
  return share.toLocaleString(locale(), { style: 'percent' })
}
