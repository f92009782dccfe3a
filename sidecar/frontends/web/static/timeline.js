// Memories by day, session and thread. The newest come first, but a thread reads from its start.

import { card } from './card.js'
import { forgetSessionDialog } from './corrections.js'
import { ask } from './daemon.js'
import { button, element, update } from './dom.js'
import { arrange, Keyed } from './keyed.js'
import { day, t } from './language.js'
import { nameOf, pathOf } from './places.js'

/** @import { Choice } from './workspaces.js' */

const MOST_AT_ONCE = 1000

export class Timeline {
  /** @type {Map<string, Memory>} */
  #records = new Map()
  /** The id of the turn before each follow-up. @type {Map<string, string>} */
  #follows = new Map()
  /** @type {Map<string, Session>} */
  #sessions = new Map()
  /** @type {string | null} */
  #cursor = null
  /** @type {Keyed<import('./card.js').Card>} */
  #cards = new Keyed()
  /** @type {Keyed<HTMLElement>} */
  #groups = new Keyed()
  #choice
  #until

  /** @param {Choice} choice @param {string} date The newest day to show, or '' for all. */
  constructor(choice, date) {
    this.#choice = choice
    this.#until = date ? new Date(new Date(`${date}T00:00`).setHours(24)).toISOString() : undefined
  }

  get size() {
    return this.#records.size
  }

  get hasMore() {
    return this.#cursor !== null
  }

  get words() {
    return { none: this.#until ? t.nothingThatOld : t.empty, more: t.older, tally: '' }
  }

  /** Reads it again from the top. @param {number} count @param {AbortSignal} signal */
  async load(count, signal) {
    /** @type {Replies['list'][]} */
    const pages = []
    let left = count
    while (left > 0 && pages.at(-1)?.next !== null) {
      const page = await this.#page(pages.at(-1)?.next, Math.min(left, MOST_AT_ONCE), signal)
      pages.push(page)
      left -= page.records.length
    }
    this.#records.clear()
    this.#follows.clear()
    for (const page of pages) this.#add(page)
  }

  /** @param {number} count @param {AbortSignal} signal */
  async extend(count, signal) {
    this.#add(await this.#page(this.#cursor, count, signal))
  }

  draw() {
    this.#cards.begin()
    this.#groups.begin()
    const days = Map.groupBy(this.#records.values(), ({ at }) => new Date(at).toDateString())
    return [...days].map(([date, records]) => {
      const heading = () => element('section', { class: 'day' }, element('h3', {}, day(records[0].at)))
      const section = this.#groups.get([date], heading)
      const sessions = Map.groupBy(records, (record) => record.session ?? record)
      const groups = [...sessions].map(([id, inside]) =>
        typeof id === 'string' ? this.#session(date, id, inside) : this.#card(id),
      )
      return arrange(section, [section.children[0], ...groups])
    })
  }

  /** @param {string | null | undefined} cursor @param {number} limit @param {AbortSignal} signal */
  async #page(cursor, limit, signal) {
    const page = await ask('list', { ...this.#choice, until: this.#until, cursor, limit, threaded: true }, signal)
    const names = [...new Set(page.records.flatMap(({ session }) => session ?? []))]
    const wanted = { names, allWorkspaces: true, limit: MOST_AT_ONCE }
    // The headings can do without their titles.
    const found = names.length ? await ask('sessions', wanted, signal).catch(() => undefined) : undefined
    signal.throwIfAborted()
    for (const session of found?.sessions ?? []) this.#sessions.set(session.id, session)
    return page
  }

  /** @param {Replies['list']} page */
  #add({ records, next, follows }) {
    for (const record of records) this.#records.set(record.id, record)
    for (const [id, before] of Object.entries(follows)) this.#follows.set(id, before)
    this.#cursor = next
  }

  /** @param {string} date @param {string} id @param {Memory[]} records */
  #session(date, id, records) {
    const section = this.#groups.get([date, id], () => {
      const forget = button(t.forgetSession, () => forgetSessionDialog(id, this.#sessions.get(id)), { class: 'quiet' })
      const header = element('header', {}, element('div', { class: 'about' }), forget)
      return element('section', { class: 'session', 'data-session': id }, header)
    })
    const [header] = section.children
    const { prompt = '', count = 0 } = this.#sessions.get(id) ?? {}
    const { workspace } = records[0]
    update(
      header.children[0],
      element('h4', { dir: 'auto', title: id }, count > 1 ? prompt : t.session),
      count > 1 && element('span', { class: 'muted' }, t.memoryCount(count)),
      this.#choice.allWorkspaces && element('bdi', { class: 'chip', title: pathOf(workspace) }, nameOf(workspace)),
    )
    /** @type {Memory[][]} */
    const threads = []
    for (const record of records) {
      const later = threads.at(-1)
      if (later && this.#follows.get(later[0].id) === record.id) later.unshift(record)
      else threads.push([record])
    }
    const cards = threads.flatMap((thread) => thread.map((record, place) => this.#card(record, place > 0)))
    return arrange(section, [header, ...cards])
  }

  /** @param {Memory} record */
  #card(record, follows = false) {
    const placed = this.#choice.allWorkspaces && !record.session
    const { node, show } = this.#cards.get([record.id], () => card(record, { placed }))
    show(record)
    node.classList.toggle('follows', follows)
    return node
  }
}
