#!/usr/bin/env node
// Stands in for GoodMemory's launcher: a Node process whose Bun child serves, and hears only of SIGINT and SIGTERM.
import { spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { script } from './script.mjs'

const env = script().bunOutlivesLauncher ? { ...process.env, BUN_OPTIONS: '' } : process.env
const server = fileURLToPath(new URL('server.mjs', import.meta.url))
const bun = spawn(env.GOODMEMORY_BUN_BINARY ?? 'bun', ['run', server, ...process.argv.slice(2)], { env, stdio: 'inherit' })
bun.on('exit', (code, signal) => (signal ? process.kill(process.pid, signal) : process.exit(code)))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => bun.kill(signal))
