// How a sandbox's properties are shown, wherever they appear.
import { h } from '../../core/dom.js'
import { mebibytes } from '../../core/format.js'
import { href } from '../../core/router.js'
import { nameOf } from '../../core/session.js'
import { badge, given, soft, status, twoLines } from '../../ui/parts.js'
import { time } from '../../ui/time.js'

/** @import {Sandbox} from '../../core/types.js' */
/** @import {Tone} from '../../ui/parts.js' */

const MAX_CHIPS = 2
/** The API gives a time in this year for "no deadline". */
const LAST_YEAR = '9999'

/** @type {Record<string, Tone>} */
const STATE_TONES = { running: 'good', paused: 'info' }

/** @type {Record<string, string>} */
const END_REASONS = {
  killed: 'Killed',
  cleanup: 'Cleaned up',
  timeout: 'Timed out',
  idle: 'Was idle',
  lifetime: 'Reached its lifetime',
  retention: 'Paused for too long',
  oom: 'Ran out of memory',
  crashed: 'Crashed',
  lost: 'Lost with its node',
  failed: 'Failed to start',
}

/** @param {{sandboxID: string, name?: string}} sandbox */
export function sandboxLink({ sandboxID, name }) {
  return h('a', { href: href(['sandboxes', sandboxID]), class: name ? 'name' : 'name id' }, given(name ?? sandboxID))
}

/** @param {Pick<Sandbox, 'unreachableSince' | 'kept' | 'overdue' | 'recoveredAt'> & {state: string}} sandbox */
export function stateOf({ state, unreachableSince, kept, overdue, recoveredAt }) {
  const isLive = state !== 'ended'
  return h(
    'div',
    { class: 'row' },
    isLive && unreachableSince ? status('unreachable', 'bad') : status(state, STATE_TONES[state]),
    isLive && kept && (overdue ? badge('overdue', 'bad') : badge('kept', 'warn')),
    isLive && recoveredAt && badge('recovered'),
  )
}

/** @param {Sandbox} sandbox */
export function hasDeadline({ state, endAt }) {
  return state === 'running' && !endAt.startsWith(LAST_YEAR)
}

/** @param {Sandbox} sandbox */
export function timeLeft(sandbox) {
  if (hasDeadline(sandbox)) return time('left', sandbox.endAt)
  if (sandbox.state === 'paused' && sandbox.expiresAt) return twoLines(time('left', sandbox.expiresAt), 'until deleted')
  return soft('No limit')
}

/** @param {Sandbox} sandbox */
export function endOf({ endReason = '', killedBy }) {
  return [END_REASONS[endReason] ?? endReason, killedBy && [' by ', given(nameOf(killedBy))]]
}

/** @param {Sandbox} sandbox */
export function sizeOf({ cpuCount, memoryMB, gpuCount }) {
  return [`${cpuCount} vCPU`, mebibytes(memoryMB), gpuCount && `${gpuCount} GPU`].filter(Boolean).join(' · ')
}

/** @param {string} key */
export function isOwnerKey(key) {
  return /^owner/i.test(key)
}

/**
 * The first few pairs, those about the owner and the task before others.
 * @param {Record<string, string>} metadata
 * @param {(key: string, value: string) => unknown} [choose] Makes them buttons.
 */
export function metadataChips(metadata, choose) {
  const rank = (/** @type {string} */ key) => (isOwnerKey(key) ? 0 : /^task/.test(key) ? 1 : /^(paddock\.|kept_)/.test(key) ? 3 : 2)
  const pairs = Object.entries(metadata).sort(([a], [b]) => rank(a) - rank(b))
  const chips = pairs.slice(0, MAX_CHIPS).map(([key, value]) => {
    const content = [soft(given(key), '='), given(value)]
    return choose
      ? h('button', { class: 'chip', title: `Show only ${key}=${value}`, onclick: () => choose(key, value) }, content)
      : h('span', { class: 'chip', title: `${key}=${value}` }, content)
  })
  return h('div', { class: 'chips' }, chips, pairs.length > MAX_CHIPS && h('small', {}, `+${pairs.length - MAX_CHIPS}`))
}
