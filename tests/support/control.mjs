// Lets Python call into a Node process: `POST /<method>` with the JSON of its one argument.

import { renameSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

export function serve(methods, portFile) {
  const server = createServer(async (request, response) => {
    try {
      const result = await methods[request.url.slice(1)](await json(request))
      response.end(JSON.stringify(result ?? null))
    } catch (error) {
      response.writeHead(500).end(String(error?.stack ?? error))
    }
  })
  server.listen(0, '127.0.0.1', () => {
    writeFileSync(`${portFile}.new`, String(server.address().port))
    renameSync(`${portFile}.new`, portFile)
  })
  return () => {
    server.close()
    server.closeAllConnections()
  }
}
