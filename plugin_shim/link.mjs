// Finds or starts the daemon, lets each side prove itself, and stays attached.
import { spawn } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import http from 'node:http'
import { dirname, join } from 'node:path'

/** @typedef {{active: boolean, writeback: boolean, binding?: string, recallTimeoutMs?: number}} Attachment */

const readJson = (/** @type {string | URL} */ file) => JSON.parse(readFileSync(file, 'utf8'))
const { version } = readJson(new URL('package.json', import.meta.url))
const isOlder = (/** @type {string} */ other) => other.localeCompare(version, 'en', { numeric: true }) < 0

export class Link {
  // The token exists only here. The daemon admits it by its hash, in a folder that the model's tools cannot write.
  #token = randomBytes(32).toString('hex')
  id = createHash('sha256').update(this.#token).digest('hex')
  closed = false
  /** @type {Attachment | undefined} */
  attachment
  /** @type {Promise<URL> | undefined} */
  #connection
  // Our own agent, since the default one may obey proxy variables.
  #agent = new http.Agent({ keepAlive: true })
  #folder
  #config
  #variable
  #tell

  /**
   * @param {string} folder @param {Record<string, any>} config @param {(name: string) => string | undefined} variable
   * @param {(trouble: unknown) => void} tell
   */
  constructor(folder, config, variable, tell) {
    this.#folder = folder
    this.#config = config
    this.#variable = variable
    this.#tell = tell
  }

  connect() {
    const drop = () => {
      if (this.#connection === connection) this.#connection = undefined
    }
    /** @type {Promise<URL>} */
    const connection = (this.#connection ??= this.#open(drop, 3))
    connection.catch(drop)
    return connection
  }

  /** @param {string} route @param {object} body @returns {Promise<any>} */
  async call(route, body, timeout = 30_000) {
    const url = await this.connect()
    try {
      return await this.#post(url, route, body, timeout)
    } catch (error) {
      // Whoever answers at that port next must prove itself again.
      const { status } = /** @type {any} */ (error)
      if (status === 401 || status === 409 || (!status && route !== 'recall')) this.#connection = undefined
      throw error
    }
  }

  close() {
    this.closed = true
    try {
      for (const ending of ['json', 'proof']) rmSync(this.#file(ending), { force: true })
    } catch {
      // The daemon removes the files of clients that are gone.
    }
    this.#agent.destroy()
  }

  #file(/** @type {string} */ ending) {
    return join(this.#folder, 'clients', `${this.id}.${ending}`)
  }

  /** @param {() => void} gone @param {number} tries @returns {Promise<URL>} */
  async #open(gone, tries) {
    if (this.closed) throw new Error('the plugin was unloaded')
    try {
      mkdirSync(dirname(this.#file('json')), { recursive: true, mode: 0o700 })
      writeFileSync(this.#file('json'), JSON.stringify({ pid: process.pid }), { mode: 0o600 })
    } catch (error) {
      throw new Error(`cannot write in ${this.#folder} (${/** @type {any} */ (error).code}); free some space or make it writable`)
    }
    let daemon = await this.#greet().catch(() => undefined)
    if (!daemon || (!this.attachment && isOlder(daemon.version))) {
      await this.#start()
      daemon = undefined
    }
    try {
      const { url } = daemon ?? (await this.#greet())
      const { names } = await this.#post(url, 'variables', { config: this.#config }, 30_000)
      // A backend's health decides the first activation only; later, turns are queued whatever its state.
      const request = { config: this.#config, variables: this.#values(names), check: !this.attachment }
      this.attachment = await this.#post(url, 'attach', request, 0, gone)
      return url
    } catch (error) {
      if (tries <= 1 || /** @type {any} */ (error).status === 422) throw error
      return this.#open(gone, tries - 1)
    }
  }

  /** Only a process that can write in our folder can answer; the port in the answer rules out a relay. */
  async #greet() {
    const state = readJson(join(this.#folder, 'daemon.json'))
    const url = new URL(state.url)
    const challenge = randomBytes(16).toString('hex')
    await this.#post(url, 'hello', { client: this.id, challenge }, 3000)
    if (readFileSync(this.#file('proof'), 'utf8') !== `${url.port} ${challenge}`) throw new Error('the daemon did not prove itself')
    return { url, version: state.version }
  }

  /** Resolves once some daemon is ready: the command itself settles races and replaces an older or frozen one. */
  #start() {
    const [program, ...args] = [this.#config.command ?? 'dsh-memory'].flat()
    const names = Object.keys(process.env).filter((key) => !/KEY|SECRET|TOKEN|PASSWORD/i.test(key))
    const env = { ...this.#values(names), DSH_HOME: dirname(this.#folder) }
    return new Promise((resolve, reject) => {
      const fail = (/** @type {string} */ cause) =>
        reject(new Error(`the setting \`command\` (${program}) did not start the daemon: ${cause}; run \`dsh-memory install\``))
      if (typeof program !== 'string' || !program) return fail('it must name a program')
      const child = spawn(program, [...args, 'daemon'], { cwd: this.#folder, env, detached: true, windowsHide: true })
      const timer = setTimeout(() => fail('no sign of it in 60 s'), 60_000).unref()
      let errors = ''
      child.on('error', (error) => fail(error.message)).unref()
      child.stderr?.setEncoding('utf8').on('data', (text) => (errors += text))
      child.stdout?.once('data', () => {
        clearTimeout(timer)
        resolve(undefined)
        for (const stream of child.stdio) stream?.destroy()
      })
      child.on('close', (code, signal) => {
        const [, ours, cause] = /^(dsh-memory: )?(.*)$/.exec(errors.trim().split(/[\r\n]/).at(-1) ?? '') ?? []
        if (ours) reject(new Error(cause))
        else if (signal) resolve(undefined)
        else fail(cause || `exit code ${code}`)
      })
    })
  }

  #values(/** @type {string[]} */ names) {
    return Object.fromEntries(names.map((key) => [key, this.#variable(key)]).filter(([, value]) => value !== undefined))
  }

  /**
   * A reply is one line of JSON. That to `attach` then stays open, so each side knows at once when the other is gone.
   * @param {URL} url @param {string} route @param {object} body @param {number} timeout @param {() => void} [gone]
   * @returns {Promise<any>}
   */
  #post(url, route, body, timeout, gone) {
    return new Promise((resolve, reject) => {
      if (this.closed) throw new Error('the plugin was unloaded')
      const lost = () => reject(new Error('the daemon does not answer; run `dsh-memory doctor`'))
      const headers = route === 'hello' ? {} : { authorization: `Bearer ${this.#token}` }
      const options = { method: 'POST', host: '127.0.0.1', port: url.port, path: `/v1/${route}`, agent: this.#agent, headers }
      const request = http.request(options, (response) => {
        let text = ''
        response.setEncoding('utf8').on('error', lost).on('close', lost)
        response.on('data', (chunk) => {
          text += chunk
          if (!text.endsWith('\n')) return
          try {
            const reply = JSON.parse(text)
            if (response.statusCode !== 200) return reject(Object.assign(new Error(reply.error), { status: response.statusCode }))
            for (const notice of reply.notices ?? []) this.#tell(notice)
            if (gone) response.socket.setTimeout(0).unref().once('close', gone)
            resolve(reply)
          } catch {
            lost()
          }
        })
      })
      request.setTimeout(Math.min(timeout, 2 ** 31 - 1), () => request.destroy()).on('error', lost)
      request.end(JSON.stringify(body))
    })
  }
}
