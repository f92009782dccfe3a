// A session as dsh keeps it: events in memory, and a log of zstd frames that is written in batches.

import { appendFileSync, mkdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { zstdCompressSync } from 'node:zlib'

const BATCH_MS = 200

const escaped = (text) =>
  text.replace(/[^\w.-]/g, (unit) => `~${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`)
const projectFolder = (cwd) =>
  `--${escaped(cwd.replace(/[/\\:]+/g, '-'))
    .replace(/^-+/, '')
    .slice(0, 251)}--`

export class Session {
  #events = []
  #written = 0
  #timer
  #file

  constructor(dshHome, header) {
    this.id = header.id
    this.header = header
    this.inheritedEventCount = 0
    const name = `session.v${header.version}.jsonl.zstd`
    this.#file = join(dshHome, 'sessions', projectFolder(header.cwd), escaped(header.id), name)
    mkdirSync(dirname(this.#file), { recursive: true })
    this.#write([{ type: 'session', delegationDepth: 0, ...header }])
  }

  get seq() {
    return this.#events.length
  }

  snapshotEvents(from = 0, to = this.seq) {
    return this.#events.slice(from, to)
  }

  append(type, data, more = {}) {
    const event = { type, seq: this.seq, time: Date.now(), data, ...more }
    this.#events.push(event)
    this.#timer ??= setTimeout(() => this.flush(), BATCH_MS)
    return event
  }

  flush() {
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (this.#written < this.seq) this.#write(this.#events.slice(this.#written))
    this.#written = this.seq
  }

  #write(rows) {
    const lines = rows.map((row) => `${JSON.stringify(row)}\n`).join('')
    appendFileSync(this.#file, zstdCompressSync(lines), { mode: 0o600 })
  }
}
