// What the daemon needs to know of each session, kept up from its events.

/**
 * @typedef {{id: string, role?: string, content: any[], source: {kind: string, plugin?: string, form?: string}}} Message
 * @typedef {{type: string, seq: number, time: number, data: any}} Event
 * @typedef {{version: number, id: string, createdAt: number, parentSession?: string, origin?: string}} Header
 * @typedef {{header: Header, events?: Event[], snapshotEvents?: () => Event[]}} Session
 * @typedef {{header: Header, switches: Event[], events: Event[]}} Turn
 * @typedef {{seq: number, events: Event[], switches: Event[], context: string[], given: string[]}} Journal
 */

export const isHuman = (/** @type {Message} */ message) => message.source?.kind === 'user'

/** Reasoning, tool calls and attachments stay in dsh. @param {Message} message @returns {Message} */
export const slim = ({ id, source, content }) => ({
  id,
  source: { kind: source?.kind },
  content: content.filter((block) => block.type === 'text'),
})

export class Journals {
  /** @type {WeakMap<Session, Journal>} */
  #journals = new WeakMap()
  #open = true
  #sessions
  #since
  #until = Date.now()
  #ended

  /**
   * @param {() => {list(): Session[], get(id: string): Session | undefined} | undefined} sessions
   * @param {number} since turns that ended between then and now, while nobody listened, are still reported
   * @param {(turn: Turn) => void} ended
   */
  constructor(sessions, since, ended) {
    this.#sessions = sessions
    this.#since = since
    this.#ended = ended
  }

  /** @param {Session} session @param {Event} event */
  note(session, event) {
    if (this.#open) this.#add(session, this.#of(session, event.seq), event, true)
  }

  catchUp() {
    for (const session of this.#sessions()?.list() ?? []) this.#of(session)
  }

  /** @returns {number} the time */
  close() {
    this.#open = false
    return Date.now()
  }

  /** `context` has the ids of the messages since the last compaction. @param {Session} session */
  describe(session) {
    return { header: session.header, switches: this.#switches(session), context: this.#of(session).context }
  }

  /** What the latest turn was given. @param {Session} session */
  given(session) {
    return this.#of(session).given
  }

  /** A subagent follows its parent's `/memory off`. @param {Session} session @returns {Event[]} */
  #switches(session) {
    const { origin, parentSession } = session.header
    const parent = origin === 'subagent' && parentSession && this.#sessions()?.get(parentSession)
    return [...(parent ? this.#switches(parent) : []), ...this.#of(session).switches]
  }

  /** dsh does not emit old events again after a resume, a fork or our reload. @param {Session} session */
  #of(session, before = Infinity) {
    let journal = this.#journals.get(session)
    if (journal) return journal
    journal = { seq: -1, events: [], switches: [], context: [], given: [] }
    this.#journals.set(session, journal)
    for (const event of session.snapshotEvents?.() ?? session.events ?? []) {
      if (event.seq < before) this.#add(session, journal, event, event.time >= this.#since && event.time <= this.#until)
    }
    return journal
  }

  /** @param {Session} session @param {Journal} journal @param {Event} event @param {boolean} report */
  #add(session, journal, event, report) {
    const { type, seq, time, data } = event
    if (seq <= journal.seq) return
    journal.seq = seq
    if (type === 'turn/start') {
      journal.events = [event]
      journal.given = []
    } else if (type === 'user/message') {
      const message = slim(data)
      const texts = message.content.map((block) => block.text)
      const kept = { type, seq, time, data: isHuman(message) ? message : { ...message, content: [] } }
      journal.events.push(kept)
      journal.context.push(message.id)
      if (isHuman(message) && texts.some((text) => /\/memory/i.test(text))) journal.switches.push(kept)
      if (data.source?.form === 'recall' && (data.source.plugin ?? data.source.kind).endsWith('memory-sidecar')) {
        journal.given.push(...texts)
      }
    } else if (type === 'assistant/message') {
      journal.events.push({ type, seq, time, data: { interrupted: data.interrupted, message: slim(data.message) } })
    } else if (type === 'command/run' && data.name === 'memory') {
      journal.switches.push(event)
    } else if (type === 'compaction/summary') {
      journal.context = []
    } else if (type === 'turn/end') {
      const events = [...journal.events.splice(0), event]
      if (report) this.#ended({ header: session.header, switches: this.#switches(session), events })
    }
  }
}
