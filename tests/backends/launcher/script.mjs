// A bridge inherits almost no variable, so the test and the bridge talk through files beside its database.
import { appendFileSync, readFileSync } from 'node:fs'

const database = process.env.GOODMEMORY_STORAGE_URL

export const script = () => JSON.parse(readFileSync(`${database}.script`, 'utf8'))
export const record = (entry) => appendFileSync(`${database}.journal`, `${JSON.stringify(entry)}\n`)
