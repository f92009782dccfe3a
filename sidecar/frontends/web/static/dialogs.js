// Adding, editing and forgetting.

import { ask, explain } from './daemon.js'
import { button, element, fill, notice, toast, withCommands } from './dom.js'
import { t } from './language.js'
import { GLOBAL, nameOf } from './places.js'
import { excerpt } from './text.js'

/** @param {string | null} workspace @param {() => void} onAdded */
export function noteDialog(workspace, onAdded) {
  const note = textField(t.noteFor(nameOf(workspace)), '', 5)
  const isGlobal = element('input', { type: 'checkbox' })
  const choice = workspace !== GLOBAL && element('label', { class: 'check' }, isGlobal, t.globalNote)
  openDialog({
    title: t.addNote,
    content: [note.field, choice],
    confirm: t.save,
    complete: () => Boolean(note.text()),
    submit: () => ask('remember', { workspace, text: note.text(), isGlobal: isGlobal.checked || !choice }),
    done({ record, waiting }) {
      toast(waiting ? `${t.queued} ${waiting}` : t.remembered, ...(record.user === note.text() ? [] : [t.cleaned]))
      onAdded()
    },
  })
}

/** @param {Memory} memory @param {(memory: Memory) => void} onEdited */
export function editDialog(memory, onEdited) {
  const user =
    memory.kind === 'continuation' ? null : textField(memory.kind === 'note' ? t.note : t.you, memory.user, 5)
  const assistant = memory.kind === 'note' ? null : textField(t.assistant, memory.assistant, 9)
  const changes = () => ({ user: user?.change(), assistant: assistant?.change() })
  openDialog({
    title: t.editTitle,
    content: [user?.field, assistant?.field],
    confirm: t.save,
    complete: () => Boolean(user?.text() || assistant?.text()),
    async submit() {
      const unchanged = Object.values(changes()).every((text) => text === undefined)
      return unchanged ? memory : ask('edit', { id: memory.id, ...changes() })
    },
    done(edited) {
      const asked = changes()
      const kept =
        edited.user === (asked.user ?? edited.user) && edited.assistant === (asked.assistant ?? edited.assistant)
      toast(t.saved, ...(kept ? [] : [t.cleaned]))
      onEdited(edited)
    },
  })
}

/** @param {Memory} memory @param {(ids: string[]) => void} onForgotten */
export function forgetDialog(memory, onForgotten) {
  const quote = element('blockquote', { class: 'text', dir: 'auto' }, excerpt(memory.user || memory.assistant))
  openDialog({
    title: t.forgetTitle,
    content: [quote, element('p', { id: 'dialog-warning' }, ...withCommands(t.forgetWarning))],
    confirm: t.forget,
    dangerous: true,
    submit: () => ask('forget', { ids: [memory.id], allWorkspaces: true }),
    done({ ids, notes }) {
      toast(t.forgotten, ...notes)
      onForgotten(ids)
    },
  })
}

/** @param {string} label @param {string} value @param {number} rows */
function textField(label, value, rows) {
  // Some browsers send what they spell-check to a server.
  const area = element('textarea', { rows: String(rows), dir: 'auto', spellcheck: 'false' })
  area.value = value
  area.setSelectionRange(0, 0)
  // Read back, since a textarea changes line endings.
  const before = area.value
  const text = () => area.value.trim().toWellFormed()
  return {
    field: element('label', { class: 'field' }, element('span', {}, label), area),
    text,
    change: () => (area.value === before ? undefined : text()),
  }
}

/**
 * A failure leaves the dialog open with its reason, so nothing that was typed is lost.
 * @template Result
 * @param {object} form
 * @param {string} form.title
 * @param {import('./dom.js').Child[]} form.content
 * @param {string} form.confirm
 * @param {boolean} [form.dangerous]
 * @param {() => boolean} [form.complete]
 * @param {() => Promise<Result>} form.submit
 * @param {(result: Result) => void} form.done
 */
function openDialog({ title, content, confirm, dangerous, complete, submit, done }) {
  const problem = element('div', { role: 'alert' })
  const buttons = element(
    'footer',
    {},
    button(t.cancel, () => dialog.close()),
    element('button', { class: dangerous ? 'danger' : 'primary' }, confirm),
  )
  const form = element('form', {}, element('h2', { id: 'dialog-title' }, title), ...content, problem, buttons)
  const warning = { role: 'alertdialog', 'aria-describedby': 'dialog-warning' }
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { 'aria-labelledby': 'dialog-title', ...(dangerous ? warning : {}) }, form)
  form.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !dangerous) form.requestSubmit()
  })
  form.addEventListener('submit', async (event) => {
    event.preventDefault()
    if (form.ariaBusy) return
    if (complete && !complete()) return fill(problem, notice(t.needsText, 'warning'))
    form.ariaBusy = 'true'
    fill(problem)
    try {
      const result = await submit()
      dialog.close()
      done(result)
    } catch (error) {
      if (dialog.open) fill(problem, explain(error))
      else toast(explain(error).textContent)
    }
    form.ariaBusy = null
  })
  dialog.addEventListener('close', () => dialog.remove())
  document.body.append(dialog)
  dialog.showModal()
}
