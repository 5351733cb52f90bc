// Pause, resume, extend, keep and kill.
import { now, path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { span } from '../../core/format.js'
import { mayUse } from '../../core/session.js'
import { ask, immediately } from '../../ui/dialogs.js'
import { field, input, options } from '../../ui/forms.js'
import { button, given, notice } from '../../ui/parts.js'
import { hasDeadline } from '../sandboxes/cells.js'

/** @import {Sandbox} from '../../core/types.js' */
/** @import {Choices} from '../../ui/forms.js' */

const HOUR_S = 3600
const DAY_S = 24 * HOUR_S

/**
 * @param {number[]} seconds
 * @param {number} chosen
 */
function spanSelect(seconds, chosen) {
  /** @type {Choices} */
  const choices = seconds.map((length) => [String(length), span(length)])
  return h('select', {}, options(choices, String(chosen)))
}

/**
 * @param {Sandbox} sandbox
 * @param {Record<string, string | null>} changes
 */
export function changeMetadata({ sandboxID }, changes) {
  return send('PUT', path`/sandboxes/${sandboxID}/metadata`, changes)
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askToExtend({ sandboxID, endAt }, done) {
  const extra = spanSelect([900, HOUR_S, 4 * HOUR_S, DAY_S], HOUR_S)
  const leftS = () => Math.max(Math.round((Date.parse(endAt) - now()) / 1000), 0)
  ask({
    title: 'Extend the deadline',
    fields: field('Extra time', extra),
    verb: 'Extend',
    act: () => send('POST', path`/sandboxes/${sandboxID}/timeout`, { timeout: leftS() + Number(extra.value) }),
    success: 'The deadline was extended.',
    done,
  })
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askToKeep(sandbox, done) {
  const reason = input({ required: true, placeholder: 'Unpushed work on the parser' })
  const length = spanSelect([DAY_S, 3 * DAY_S, 7 * DAY_S, 30 * DAY_S], 3 * DAY_S)
  const until = () => new Date(now() + 1000 * Number(length.value)).toISOString().replace(/\.\d+/, '')
  ask({
    title: 'Keep this sandbox',
    text: 'Cleanup will spare it until its work is pushed or recovered. At its deadline it is paused, not killed.',
    fields: [field('Reason', reason), field('For', length, 'After that it is still spared, but reported as overdue.')],
    verb: 'Keep',
    act: () => changeMetadata(sandbox, { kept_reason: reason.value, kept_until: until() }),
    success: 'The sandbox is kept.',
    done,
  })
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askToRelease(sandbox, done) {
  ask({
    title: 'Stop keeping this sandbox?',
    text: 'Its timers and cleanup will then end it like any other, whether or not its work is saved.',
    verb: 'Stop keeping',
    act: () => changeMetadata(sandbox, { kept_reason: null, kept_until: null }),
    success: 'The sandbox is no longer kept.',
    done,
  })
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askToKill({ sandboxID, name, kept, recoveredAt }, done) {
  ask({
    title: ['Kill ', given(name ?? sandboxID), '?'],
    text: 'Its processes end and its files are deleted for good. Its snapshots, log and audit trail stay.',
    fields: kept && !recoveredAt && notice('warn', 'bookmark', 'It is kept, and its work has not been recovered.'),
    verb: 'Kill',
    destroys: true,
    act: () => send('DELETE', path`/sandboxes/${sandboxID}`),
    success: 'The sandbox was killed.',
    done,
  })
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
export function actionsFor(sandbox, done) {
  if (sandbox.state === 'ended' || !mayUse('sandbox.write', sandbox)) return []
  const post = (/** @type {string} */ verb) => () => send('POST', path`/sandboxes/${sandbox.sandboxID}/${verb}`)
  return [
    sandbox.state === 'paused'
      ? button('Resume', immediately(post('connect'), 'The sandbox was resumed.', done), { icon: 'play', kind: 'primary' })
      : button('Pause', immediately(post('pause'), 'The sandbox was paused.', done), { icon: 'pause' }),
    hasDeadline(sandbox) && button('Extend', () => askToExtend(sandbox, done), { icon: 'clock', 'data-key': 'extend' }),
    sandbox.kept
      ? button('Stop keeping', () => askToRelease(sandbox, done), { icon: 'bookmark' })
      : button('Keep', () => askToKeep(sandbox, done), { icon: 'bookmark' }),
    button('Kill', () => askToKill(sandbox, done), { icon: 'trash', kind: 'danger' }),
  ]
}
