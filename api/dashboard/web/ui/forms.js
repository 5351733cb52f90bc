import { h, patch } from '../core/dom.js'
import { explain } from '../core/format.js'
import { notice } from './parts.js'

/** @import {Attributes, Content} from '../core/dom.js' */
/** @typedef {[value: string, label: string][]} Choices */

let listCount = 0

/**
 * @param {string} label
 * @param {Content} control
 * @param {Content} [help]
 */
export function field(label, control, help) {
  return h('div', { class: 'field' }, h('label', {}, h('span', {}, label), control), help ? h('small', {}, help) : null)
}

/** @param {Attributes} [attributes] */
export function input(attributes) {
  return h('input', { type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes })
}

/**
 * An input that offers what `suggest` finds when it gets the focus. It takes any other text too.
 * @param {Attributes} attributes
 * @param {() => Promise<string[]>} suggest
 */
export function suggestingInput(attributes, suggest) {
  const list = h('datalist', { id: `suggestions-${++listCount}` })
  const onfocus = async () => patch(list, (await suggest().catch(() => [])).map((value) => h('option', { value })))
  const control = input({ ...attributes, list: list.id, onfocus })
  return { control, nodes: [control, list] }
}

/**
 * @param {Choices} choices
 * @param {string} [chosen]
 */
export function options(choices, chosen) {
  return choices.map(([value, label]) => h('option', { value, selected: value === chosen, 'data-key': value }, label))
}

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export function checkbox(label, box) {
  return h('label', { class: 'checkbox' }, box, label)
}

/**
 * A row of choices of which one is on.
 * @param {string} label
 * @param {Choices} choices
 * @param {string} chosen
 * @param {(value: string) => unknown} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) =>
    h('button', { type: 'button', 'aria-pressed': String(value === chosen), onclick: () => choose(value) }, text),
  )
  return h('div', { class: 'segments', role: 'group', 'aria-label': label }, buttons)
}

/**
 * A form that is sent once at a time, and shows what `submit` throws above its buttons.
 * @param {() => Promise<unknown>} submit
 * @param {Content} fields
 * @param {Content} buttons
 */
export function form(submit, fields, buttons) {
  const problem = h('div')
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault()
    if (element.hasAttribute('aria-busy')) return
    element.setAttribute('aria-busy', 'true')
    patch(problem)
    await submit().catch((error) => patch(problem, notice('bad', 'alert', explain(error))))
    element.removeAttribute('aria-busy')
  }
  const element = h('form', { onsubmit }, fields, problem, h('div', { class: 'actions' }, buttons))
  return element
}

/**
 * @param {string} label
 * @param {string} [kind]
 */
export function submitButton(label, kind = 'primary') {
  return h('button', { class: `button ${kind}` }, label)
}
