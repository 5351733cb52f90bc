// A part of a page that keeps itself up to date.
import { ApiError } from '../core/api.js'
import { h, patch } from '../core/dom.js'
import { explain } from '../core/format.js'
import { button, empty, notice } from './parts.js'

/** @import {Content} from '../core/dom.js' */

const REFRESH_MS = 3000
/** A slow API is asked less often: we wait at least this many times as long as it took. */
const REST_FACTOR = 3

/**
 * @typedef {object} Live
 * @property {HTMLElement} element
 * @property {() => Promise<void>} refresh Loads now. An answer that is still on its way is dropped.
 */

/** @param {unknown} error Whether it is an answer, which what was shown before must not outlast. */
function isRefusal(error) {
  return error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429
}

/**
 * Loads and draws until `signal` aborts, but not while the tab is hidden.
 * @template T
 * @param {AbortSignal} signal
 * @param {object} source
 * @param {() => Promise<T>} source.load
 * @param {(data: T) => Content} source.draw
 * @param {() => number} [source.everyMs]
 * @returns {Live}
 */
export function live(signal, { load, draw, everyMs = () => REFRESH_MS }) {
  const element = h('div', { class: 'stack', 'aria-busy': 'true' }, h('div', { class: 'card loading', 'data-key': 'loading' }))
  /** @type {{data: T} | undefined} */
  let last
  let round = 0
  let timer = 0

  /** @param {unknown} error */
  function drawFailure(error) {
    if (last && !isRefusal(error)) {
      const warning = notice('warn', 'alert', `${explain(error)} This is the last that was seen; trying again.`)
      return patch(element, h('div', { role: 'alert', 'data-key': 'stale' }, warning), draw(last.data))
    }
    last = undefined
    const failure = empty('alert', 'This could not be loaded', explain(error), button('Try again', refresh))
    patch(element, h('div', { role: 'alert', 'data-key': 'failure' }, failure))
  }

  async function refresh() {
    clearTimeout(timer)
    const mine = ++round
    const began = performance.now()
    const [outcome] = await Promise.allSettled([load()])
    if (mine !== round || signal.aborted) return

    const retryAfterMs = outcome.status === 'rejected' ? (outcome.reason?.retryAfterMs ?? 0) : 0
    timer = setTimeout(refreshIfSeen, Math.max(everyMs(), retryAfterMs, REST_FACTOR * (performance.now() - began)))
    element.removeAttribute('aria-busy')
    if (outcome.status === 'rejected') return drawFailure(outcome.reason)
    last = { data: outcome.value }
    patch(element, draw(last.data))
  }

  function refreshIfSeen() {
    if (!document.hidden && !signal.aborted) refresh()
  }

  document.addEventListener('visibilitychange', refreshIfSeen, { signal })
  queueMicrotask(refresh) // once the caller has what we return, which `load` may use
  return { element, refresh }
}
