import { h } from '../core/dom.js'
import { ROOT } from '../core/router.js'
import { signIn } from '../core/session.js'
import { checkbox, field, form, input, submitButton } from '../ui/forms.js'
import { notice } from '../ui/parts.js'

/**
 * @param {() => void} done
 * @param {string} [reason] Why it is asked for again.
 */
export function signInPage(done, reason) {
  const key = input({ type: 'password', required: true, placeholder: 'e2b_…', autocomplete: 'current-password' })
  const remember = input({ type: 'checkbox' })

  async function submit() {
    const text = key.value.trim()
    if (!/^[!-~]+$/.test(text)) throw new Error('an API key has no spaces or special characters')
    await signIn(text, remember.checked)
    done()
  }

  document.title = 'Sign in · Paddock'
  const help = ['After ', h('code', {}, 'paddock up'), ', the first key is in the file ', h('code', {}, 'env'), ' of its folder.']
  return h(
    'main',
    { class: 'sign-in' },
    h('img', { src: `${ROOT}/assets/icon.svg`, alt: '' }),
    h('h1', {}, 'Sign in to Paddock'),
    h(
      'div',
      { class: 'card stack' },
      reason && notice('warn', 'alert', reason),
      form(submit, [field('API key', key), checkbox('Stay signed in on this device', remember)], submitButton('Sign in')),
    ),
    h('p', { class: 'soft' }, help),
  )
}
