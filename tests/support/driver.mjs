// A plugin for the real dsh that does what a person at its user interface would: type, steer, cancel, run commands.

import { randomUUID } from 'node:crypto'
import { serve } from './control.mjs'

export const name = 'test-driver'
export const inject = ['agents']

const agentOptions = { provider: 'deepseek-official', model: 'deepseek-v4-flash' }

export function apply(ctx) {
  const agentOf = (id) => ctx.agents.get(id)

  const methods = {
    async open({ session, cwd, resume }) {
      await ctx.get('loader').await()
      if (agentOf(session)) return
      if (resume) await ctx.agents.resume({ resumeSessionId: session, agentOptions })
      else await ctx.agents.create({ sessionId: session, meta: { cwd }, agentOptions })
    },

    send({ session, text, mode }) {
      agentOf(session)[mode]({
        id: randomUUID(),
        role: 'user',
        content: [{ type: 'text', text }],
        source: { kind: 'user' },
      })
    },

    async command({ session, line }) {
      const execution = await ctx.get('commands').execute(agentOf(session), line, [], new AbortController().signal)
      return execution?.result
    },

    has: ({ service }) => ctx.get(service) !== undefined,
    fork: async ({ session }) => (await ctx.get('sessionController').fork({ sessionId: session })).sessionId,
    blockNextTurn() {
      const stop = ctx.on('agent/pre-step', () => {
        stop()
        return { kind: 'reject' }
      })
    },

    cancel: ({ session }) => agentOf(session).cancel({ kind: 'user' }),
    flush: ({ session }) => ctx.get('sessions').flush(agentOf(session).session),
    idle: ({ session }) => agentOf(session).whenIdle(),
    events: ({ session }) => agentOf(session).session.snapshotEvents(),
  }
  ctx.effect(() => serve(methods, process.env.CONTROL_PORT_FILE))
}
