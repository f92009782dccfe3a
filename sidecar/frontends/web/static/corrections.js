// Adding, editing and forgetting.

import { changed } from './changes.js'
import { ask, CONFLICT, GONE, isRefusal } from './daemon.js'
import { openForm, textField } from './dialog.js'
import { element, fill, toast, withCommands } from './dom.js'
import { t } from './language.js'
import { GLOBAL, nameOf } from './places.js'
import { sidesOf } from './sides.js'
import { excerpt } from './text.js'

/** @param {string | null} workspace @param {() => void} [onAdded] */
export function noteDialog(workspace, onAdded) {
  const note = textField(t.noteFor(nameOf(workspace)), '', 5)
  const isGlobal = element('input', { type: 'checkbox' })
  const choice = workspace !== GLOBAL && element('label', { class: 'check' }, isGlobal, t.globalNote)
  // Saving again after a lost reply keeps one note.
  const key = crypto.getRandomValues(new Uint32Array(4)).join('-')
  openForm({
    title: t.addNote,
    content: [note.field, choice],
    confirm: t.save,
    complete: () => Boolean(note.text()),
    unsaved: () => Boolean(note.text()),
    submit: () => ask('remember', { workspace, key, text: note.text(), isGlobal: isGlobal.checked || !choice }),
    done({ record, waiting }) {
      toast(waiting ? `${t.queued} ${waiting}` : t.remembered, ...(record.user === note.text() ? [] : [t.cleaned]))
      onAdded?.()
      changed()
    },
  })
}

/** @param {Memory} memory @param {(memory: Memory) => void} [onEdited] */
export function editDialog(memory, onEdited) {
  const user =
    memory.kind === 'continuation' ? null : textField(memory.kind === 'note' ? t.note : t.you, memory.user, 5)
  const assistant = memory.kind === 'note' ? null : textField(t.assistant, memory.assistant, 9)
  const changes = () => ({ user: user?.change(), assistant: assistant?.change() })
  const unsaved = () => Object.values(changes()).some((text) => text !== undefined)
  const isAsAsked = (/** @type {Memory} */ stored) =>
    stored.user === (changes().user ?? stored.user) && stored.assistant === (changes().assistant ?? stored.assistant)
  const theirs = element('div')

  async function submit() {
    const { id } = memory
    try {
      return await ask('edit', { id, ...changes(), seen: { user: memory.user, assistant: memory.assistant } })
    } catch (error) {
      if (!isRefusal(error, CONFLICT)) throw error
      memory = (await ask('open', { id })).record
      if (isAsAsked(memory)) return memory
      // Now that the other text has been shown, saving again is a choice.
      user?.rebase(memory.user)
      assistant?.rebase(memory.assistant)
      fill(theirs, element('h3', {}, t.storedNow), element('blockquote', {}, sidesOf(memory)))
      throw Object.assign(error, { message: t.conflict })
    }
  }

  openForm({
    title: t.editTitle,
    content: [user?.field, assistant?.field, theirs],
    confirm: t.save,
    complete: () => Boolean(user?.text() || assistant?.text()),
    unsaved,
    submit: async () => (unsaved() ? submit() : undefined),
    done(edited) {
      if (!edited) return
      toast(t.saved, ...(isAsAsked(edited) ? [] : [t.cleaned]))
      onEdited?.(edited)
      changed()
    },
  })
}

/** @param {Memory} memory @param {() => void} [onForgotten] */
export function forgetDialog(memory, onForgotten) {
  const quote = sidesOf(memory, (text) => element('div', { class: 'text', dir: 'auto' }, excerpt(text)))
  confirmForgetting(t.forgetTitle, [element('blockquote', {}, quote)], { ids: [memory.id] }, onForgotten)
}

/** @param {string} id @param {Session} [session] */
export function forgetSessionDialog(id, session) {
  const about = [
    session && element('blockquote', { class: 'text', dir: 'auto' }, excerpt(session.prompt)),
    element('p', { class: 'path' }, id),
  ]
  confirmForgetting(t.forgetSessionTitle(session?.count), about, { session: id })
}

/** @param {string} title @param {import('./dom.js').Child[]} about @param {object} selection @param {() => void} [onForgotten] */
function confirmForgetting(title, about, selection, onForgotten) {
  openForm({
    title,
    content: [...about, element('p', { id: 'dialog-warning' }, ...withCommands(t.forgetWarning))],
    confirm: t.forget,
    dangerous: true,
    submit: () =>
      ask('forget', { ...selection, allWorkspaces: true }).then(
        ({ notes }) => [t.forgotten, ...notes],
        (error) => (isRefusal(error, GONE) ? [t.goneAlready] : Promise.reject(error)),
      ),
    done(lines) {
      toast(...lines)
      onForgotten?.()
      changed()
    },
  })
}
