// What service/operations.py answers, for checking the page with `tsc --project sidecar/frontends/web`.

interface Memory {
  id: string
  kind: 'exchange' | 'continuation' | 'note'
  at: string
  workspace: string | null
  session: string | null
  user: string
  assistant: string
}

interface Workspace {
  workspace: string | null
  count: number
}

interface Turn {
  at: string
  session: string
  turn: number
  workspace: string | null
  ms: number
  chars: number
  memories: string[]
  error: string | null
  text: string | null
}

interface Backend {
  mode: 'managed' | 'external' | 'memoryrouter'
  engine: 'builtin' | 'goodmemory' | null
  target: string
  state: 'ready' | 'starting' | 'unchecked' | 'busy' | 'failing' | 'failed' | 'stopped'
  lastError: string | null
  pending: number
  parked: number
  kept: number
  declined: number
  restarts: number
  notes: string[]
  busy?: string
  providers?: string[]
  embedding?: { model: string | null; state: string; detail: string | null } | null
  indexBacklog?: number | null
}

interface Replies {
  here: { workspace: string | null; folders: Record<string, string> }
  workspaces: { workspaces: Workspace[] }
  list: { records: Memory[]; next: string | null }
  search: { hits: { record: Memory; passage: string }[] }
  turns: { turns: Turn[] }
  health: { backend: Backend; others: Backend[] }
  remember: { record: Memory; waiting: string | null }
  edit: Memory
  forget: { ids: string[]; notes: string[] }
}
