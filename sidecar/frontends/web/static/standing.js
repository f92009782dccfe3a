// The notes and rules that each session in the chosen workspace begins with.

import { threadDialog } from './card.js'
import { changed } from './changes.js'
import { editDialog, noteDialog } from './corrections.js'
import { ask, explain, newestOnly } from './daemon.js'
import { button, byId, element, fill, notice, toast, update } from './dom.js'
import { arrange, Keyed } from './keyed.js'
import { moment, t } from './language.js'
import { nameOf, pathOf } from './places.js'
import { storedText } from './text.js'
import { chosen, loadWorkspaces, onChoice } from './workspaces.js'

const [summary, list, exact] = ['standing-summary', 'rules', 'standing-text'].map(byId)
const nextSignal = newestOnly()
/** @type {Keyed<HTMLElement>} */
const parts = new Keyed()
/** The rule whose button was last pressed. Its card is made anew, and gets the focus back. */
let pressed = ''

export async function loadStanding() {
  await Promise.all([loadWorkspaces(), loadRules()])
}

async function loadRules() {
  const signal = nextSignal()
  const { workspace } = chosen()
  byId('standing-place').textContent = nameOf(workspace)
  byId('standing-folder').textContent = pathOf(workspace)
  try {
    draw(await ask('rules', { workspace }, signal))
  } catch (error) {
    if (signal.aborted) return
    fill(summary, explain(error))
    fill(list)
    fill(exact)
  }
}

/** @param {Replies['rules']} reply */
function draw({ rules, given, tokens, budget }) {
  const groups = Map.groupBy(rules, (rule) => (isOut(rule) ? t.notStanding : rule.fits ? t.givenFirst : t.overBudget))
  const meter = element('meter', { max: String(budget), value: String(tokens), 'aria-label': t.budget(tokens, budget) })
  update(summary, rules.length ? element('p', { class: 'budget' }, meter, t.budget(tokens, budget)) : notice(t.noRules))
  parts.begin()
  const nodes = [t.givenFirst, t.overBudget, t.notStanding].flatMap((title) => {
    const cards = (groups.get(title) ?? []).map((rule) => parts.get([rule], () => ruleCard(rule)))
    return cards.length ? [parts.get([title], () => element('h3', {}, title)), ...cards] : []
  })
  arrange(list, nodes)
  nodes.find((node) => node.dataset.id === pressed)?.focus({ preventScroll: true })
  pressed = ''
  const text = given === null ? [] : [element('h3', {}, t.exactStanding), element('div', { class: 'text exact' }, given)]
  update(exact, ...text)
}

/** @param {Rule} rule */
function isOut({ dropped, retiredBy }) {
  return dropped || retiredBy !== null
}

/** @param {Rule} rule */
function ruleCard(rule) {
  const label = `rule-${rule.id}`
  const about = { class: 'quiet', 'aria-describedby': label }
  const source = rule.author === 'assistant' ? t.quotedByDsh : rule.kind === 'note' ? t.yourNote : t.yourWords
  const header = element(
    'header',
    {},
    element('span', { class: 'source' }, source),
    element('time', { datetime: rule.at }, moment(rule.at)),
    rule.everywhere && element('span', { class: 'chip' }, t.everywhere),
    element(
      'div',
      { class: 'actions' },
      button(t.open, () => threadDialog(rule.id, chosen().workspace), about),
      // What dsh quoted is the user's own sentence, which an edit of dsh's note would not change.
      rule.author === 'user' && button(t.edit, () => attempt(() => edit(rule)), about),
      button(isOut(rule) ? t.undo : t.drop, () => attempt(() => toggle(rule)), about),
    ),
  )
  const remarks = [
    [t.saidAfter, rule.referent],
    [t.saidLater, rule.later],
    [t.retiredBy, rule.retiredBy],
  ].map(([name, text]) => (text ? element('p', { class: 'text remark' }, `${name} `, element('bdi', {}, text)) : null))
  const body = element('div', { id: label }, storedText(rule.text, { isReply: false }))
  const attributes = { class: isOut(rule) ? 'card out' : 'card', tabindex: '-1', 'data-id': rule.id }
  return element('article', { ...attributes, 'aria-labelledby': label }, header, body, ...remarks)
}

/** @param {Rule} rule */
async function edit({ id }) {
  editDialog((await ask('open', { id })).record, () => (pressed = id))
}

/** @param {Rule} rule */
async function toggle(rule) {
  await ask('rules/drop', { workspace: chosen().workspace, id: rule.id, dropped: !isOut(rule) })
  toast(isOut(rule) ? t.standsAgain : t.dropped)
  pressed = rule.id
  changed()
}

/** @param {() => Promise<void>} action */
function attempt(action) {
  action().catch((error) => toast(explain(error).textContent))
}

onChoice(() => byId('standing').hidden || loadRules())
byId('add-rule').addEventListener('click', () => noteDialog(chosen().workspace))
