// What service/operations.py answers, for checking the page with `tsc --project sidecar/frontends/web`.

interface Memory {
  id: string
  kind: 'exchange' | 'continuation' | 'note'
  at: string
  workspace: string | null
  session: string | null
  user: string
  assistant: string
  author?: 'user' | 'assistant'
  quote?: string
  member?: string
}

interface Workspace {
  workspace: string | null
  count: number
}

interface Session {
  id: string
  count: number
  prompt: string
}

interface Rule {
  id: string
  kind: Memory['kind']
  at: string
  text: string
  author: 'user' | 'assistant'
  everywhere: boolean
  fits: boolean
  dropped: boolean
  referent: string | null
  later: string | null
  retiredBy: string | null
}

interface Usage {
  at: string
  turns: number
  silent: number
  tokens: number
}

interface ToolCall {
  name: string
  memories: string[]
  error: string | null
}

interface Turn {
  at: string
  session: string
  turn: number
  workspace: string | null
  ms: number
  chars: number
  silence: 'no_subject' | 'follow_up' | 'no_match' | 'unrelated' | 'already_given' | 'no_room' | null
  tokens: number
  calls: ToolCall[]
  prompt: string | null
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
  notice?: string | null
  providers?: string[]
  embedding?: { model: string | null; state: string; detail: string | null } | null
  indexBacklog?: number | null
}

interface Replies {
  here: { workspace: string | null; folders: Record<string, string> }
  workspaces: { workspaces: Workspace[] }
  list: { records: Memory[]; next: string | null; follows: Record<string, string> }
  open: { record: Memory; thread: Memory[] }
  sessions: { sessions: Session[] }
  search: { hits: { record: Memory; passage: string }[]; more: boolean }
  rules: { rules: Rule[]; given: string | null; tokens: number; budget: number }
  'rules/drop': Rule
  turns: { turns: Turn[]; usage: Usage[] }
  health: { backend: Backend; others: Backend[]; revision: string }
  remember: { record: Memory; waiting: string | null }
  edit: Memory
  forget: { ids: string[]; notes: string[] }
}
