// Asking before something is done, and saying how it went.
import { h } from '../core/dom.js'
import { explain } from '../core/format.js'
import { form, submitButton } from './forms.js'
import { button, iconButton } from './parts.js'

/** @import {Content} from '../core/dom.js' */

const TOAST_MS = { plain: 4000, bad: 12_000 }

/**
 * @param {string} text
 * @param {keyof typeof TOAST_MS} [tone]
 */
export function toast(text, tone = 'plain') {
  const element = h('div', { class: `toast ${tone}` }, text)
  document.getElementById('toasts')?.append(element)
  setTimeout(() => element.remove(), TOAST_MS[tone])
}

/**
 * The handler of a button that acts without asking. It ignores a second click meanwhile.
 * @param {() => Promise<unknown>} act
 * @param {string} success
 * @param {() => unknown} done
 */
export function immediately(act, success, done) {
  return async (/** @type {Event} */ { currentTarget }) => {
    if (!(currentTarget instanceof Element) || currentTarget.hasAttribute('aria-busy')) return
    currentTarget.setAttribute('aria-busy', 'true')
    await act().then(
      () => toast(success),
      (error) => toast(explain(error), 'bad'),
    )
    await done()
    currentTarget.removeAttribute('aria-busy')
  }
}

/**
 * @param {Content} title
 * @param {(close: () => void) => Content} body
 */
function open(title, body) {
  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' })
  dialog.addEventListener('close', () => dialog.remove())
  dialog.append(h('div', { class: 'stack' }, h('h2', { id: 'dialog-title' }, title), body(() => dialog.close())))
  document.body.append(dialog)
  dialog.showModal()
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close()
}

/**
 * Stays open, with what was typed, until `act` succeeds.
 * @template T
 * @param {object} question
 * @param {Content} question.title
 * @param {Content} [question.text]
 * @param {Content} [question.fields]
 * @param {string} question.verb
 * @param {boolean} [question.destroys]
 * @param {() => Promise<T>} question.act
 * @param {string} [question.success]
 * @param {(result: T) => unknown} question.done
 */
export function ask({ title, text, fields, verb, destroys, act, success, done }) {
  open(title, (close) => {
    async function submit() {
      const result = await act()
      close()
      if (success) toast(success)
      done(result)
    }
    // Without fields, the focus starts on Cancel.
    const buttons = [button('Cancel', close), submitButton(verb, destroys ? 'danger solid' : 'primary')]
    return [text ? h('p', { class: 'soft' }, text) : null, form(submit, fields, buttons)]
  })
}

/**
 * Text to copy. Browsers offer the clipboard only over HTTPS and on localhost.
 * @param {string} text
 */
export function copyable(text) {
  const code = h('code', {}, text)
  async function copy() {
    getSelection()?.selectAllChildren(code)
    await Promise.resolve()
      .then(() => navigator.clipboard.writeText(text))
      .then(
        () => toast('Copied.'),
        () => toast('Select the text and copy it by hand.', 'bad'),
      )
  }
  return h('div', { class: 'copyable' }, code, iconButton('copy', 'Copy', copy))
}

/**
 * @param {Content} title
 * @param {Content} advice
 * @param {string} secret
 */
export function showSecret(title, advice, secret) {
  open(title, (close) => [
    h('p', { class: 'soft' }, advice),
    copyable(secret),
    h('div', { class: 'actions' }, button('Done', close, { kind: 'primary' })),
  ])
}
