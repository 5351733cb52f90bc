// How a node's condition is shown, in the list and on its own page.
import { h } from '../../core/dom.js'
import { count, number } from '../../core/format.js'
import { badge, status } from '../../ui/parts.js'

/** @import {Host} from '../../core/types.js' */
/** @import {Tone} from '../../ui/parts.js' */

/** @type {Record<string, Tone>} */
const HEALTH_TONES = { ready: 'good', joining: 'info', unreachable: 'bad', lost: 'bad', quarantined: 'warn' }

/** @param {Host} node */
export function conditionOf({ health, state }) {
  return h('div', { class: 'row' }, status(health, HEALTH_TONES[health]), state !== 'active' && badge(state, state === 'drained' ? 'info' : 'warn'))
}

/** @param {Host} node One that is draining. */
export function drainProgress({ running, paused, unmovable }) {
  return `${count(running + paused, 'sandbox')} left${unmovable ? `, of which ${number(unmovable)} cannot move` : ''}`
}
