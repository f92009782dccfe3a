// The tokens that memory put before the model, and the share of turns that it left alone, by day.

import { element } from './dom.js'
import { numeral, percent, shortDay, t } from './language.js'

const DAYS = 14

/** @typedef {{date: Date, turns: number, silent: number, tokens: number}} Day */

/** @param {Usage[]} usage */
export function charts(usage) {
  const byDay = Map.groupBy(usage, ({ at }) => new Date(at).toDateString())
  const days = Array.from({ length: DAYS }, (_, index) => {
    const date = new Date()
    date.setDate(date.getDate() - (DAYS - 1 - index))
    return { date, ...total(byDay.get(date.toDateString()) ?? []) }
  })
  const all = total(days)
  if (!all.turns) return []
  const most = Math.max(1, ...days.map(({ tokens }) => tokens))
  return [
    chart('tokens', t.tokensGiven, numeral(all.tokens), days, ({ tokens }) => [tokens / most, numeral(tokens)]),
    chart('silent', t.silentTurns, percent(all.silent / all.turns), days, ({ silent, turns }) => [
      silent / turns,
      `${percent(silent / turns)} (${silent}/${turns})`,
    ]),
  ]
}

/** @param {Omit<Day, 'date'>[]} parts */
function total(parts) {
  const sum = (/** @type {'turns' | 'silent' | 'tokens'} */ key) => parts.reduce((sum, part) => sum + part[key], 0)
  return { turns: sum('turns'), silent: sum('silent'), tokens: sum('tokens') }
}

/** @param {string} name @param {string} title @param {string} headline @param {Day[]} days
 * @param {(day: Day) => [share: number, label: string]} measure */
function chart(name, title, headline, days, measure) {
  const bars = days.map((day) => {
    const [share, label] = day.turns ? measure(day) : [0, t.noTurnsThatDay]
    const words = `${shortDay(day.date)}: ${label}`
    const bar = element('div', { role: 'img', 'aria-label': words, title: words, class: day.turns ? 'used' : '' })
    bar.style.setProperty('--share', `${100 * share}%`)
    return bar
  })
  const ends = [days[0], days[DAYS - 1]].map(({ date }) => element('span', {}, shortDay(date)))
  return element(
    'figure',
    { class: `card chart ${name}` },
    element('figcaption', {}, element('strong', {}, headline), ' ', title),
    element('div', { class: 'bars' }, ...bars),
    element('div', { class: 'axis', 'aria-hidden': 'true' }, ...ends),
  )
}
