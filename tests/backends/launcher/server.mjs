// A bridge on Bun that keeps nothing but a journal, and misbehaves as its script says.
import { appendFileSync, readdirSync, writeSync } from 'node:fs'
import { record, script } from './script.mjs'

const contractVersion = 'phase-39.http-memory.v1'
const GBK = Buffer.from([0xb4, 0xed, 0xce, 0xf3, 0x0a])
const flag = (name) => process.argv[process.argv.indexOf(name) + 1]
const ok = (fields) => Response.json({ ok: true, contractVersion, ...fields })
const refuse = (status, code) => Response.json({ ok: false, error: { code } }, { status })

function babble(text) {
  if (!script().babble) return
  for (const stream of [1, 2]) writeSync(stream, Buffer.concat([Buffer.from(text), GBK]))
}

async function answer(request) {
  const operation = new URL(request.url).pathname.split('/').at(-1)
  const body = request.method === 'POST' ? await request.json() : undefined
  record({ operation, body })
  if (operation === 'goodmemory.json') return Response.json({ version: script().version })
  if (operation === 'healthz') return ok({ status: 'ok' })
  if (request.headers.get('authorization') !== `Bearer ${process.env.GOODMEMORY_HTTP_BRIDGE_TOKEN}`) return refuse(401, 'caller_required')
  if (script().cannotOpen) return refuse(500, 'bridge_operation_failed')
  appendFileSync(process.env.GOODMEMORY_STORAGE_URL, '')
  babble(JSON.stringify(body))
  if (operation === 'remember') {
    if (body.messages[0].content === script().dieOf) process.exit(4)
    while (script().holdWrites) await Bun.sleep(20)
    return ok({ result: { accepted: 1, outcome: 'committed', events: [] } })
  }
  // Like GoodMemory's index rebuild: the CPU burns and nothing else is answered.
  while (body.strategy === 'auto' && script().rebuild);
  if (script().crashWhenUp) setTimeout(() => process.exit(3), 100)
  return ok({ hasContext: true, contextText: `User memory context:\nFacts: - asked with ${body.strategy}`, items: [] })
}

record({ operation: 'start', arguments: process.argv.slice(2), env: process.env, files: readdirSync('.') })
babble('starting')
if (script().crash) throw new Error(script().crash)
if (script().ignoreSigterm) process.on('SIGTERM', () => {})
const server = Bun.serve({ hostname: flag('--host'), port: Number(flag('--port')), idleTimeout: 0, fetch: answer })
if (!script().neverReady) console.log(JSON.stringify({ event: 'ready', url: server.url.href, contractVersion }))
