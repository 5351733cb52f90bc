// Charts of what a sandbox uses, its properties and its metadata.
import { get, path } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { bytes, count, explain, mebibytes, number, span } from '../../core/format.js'
import { href } from '../../core/router.js'
import { may, mayUse, nameOf } from '../../core/session.js'
import { chart } from '../../ui/chart.js'
import { ask } from '../../ui/dialogs.js'
import { field, input } from '../../ui/forms.js'
import { button, empty, facts, given, section, soft } from '../../ui/parts.js'
import { time } from '../../ui/time.js'
import { hasDeadline, sizeOf } from '../sandboxes/cells.js'
import { narrowed } from '../sandboxes/filter.js'
import { changeMetadata } from './actions.js'

/** @import {Sample, Sandbox} from '../../core/types.js' */
/** @import {Tab} from './page.js' */

/** @param {Sandbox} sandbox */
async function charts({ sandboxID, cpuCount }) {
  /** @type {Sample[]} */
  const samples = await get(path`/sandboxes/${sandboxID}/metrics`)
  const last = samples.at(-1)
  if (!last) return empty('bars', 'No measurements', 'A sandbox is measured every few seconds while it runs.')

  /** @param {'cpuUsedPct' | 'memUsed' | 'diskUsed'} member */
  const pointsOf = (member) => samples.map((sample) => ({ ms: Date.parse(sample.timestamp), value: sample[member] }))
  const percent = (/** @type {number} */ value) => `${number(value, 1)}%`
  return h(
    'div',
    { class: 'charts' },
    chart({ label: 'CPU', points: pointsOf('cpuUsedPct'), limit: 100, limitText: count(cpuCount, 'vCPU'), format: percent }),
    chart({ label: 'Memory', points: pointsOf('memUsed'), limit: last.memTotal, limitText: bytes(last.memTotal), format: bytes }),
    chart({ label: 'Disk', points: pointsOf('diskUsed'), limit: last.diskTotal, limitText: bytes(last.diskTotal), format: bytes }),
  )
}

/** @param {Sandbox} sandbox */
function properties(sandbox) {
  const { lifecycle, clientID, createdBy, state } = sandbox
  const outcome = (/** @type {string | undefined} */ expiry) => (expiry === 'kill' && !sandbox.kept ? 'killed' : 'paused')
  const node = given(nameOf(clientID))
  return facts([
    ['Time left', hasDeadline(sandbox) && [time('left', sandbox.endAt), soft(`, then ${outcome(lifecycle?.onTimeout)}`)]],
    ['When idle', lifecycle?.idleTimeoutSeconds ? `${outcome(lifecycle.onIdle)} after ${span(lifecycle.idleTimeoutSeconds)}` : null],
    ['Paused', state === 'paused' && [time('ago', sandbox.endAt), soft(sandbox.pauseMode === 'full' ? ', with its memory' : ', files only')]],
    ['Deleted in', state === 'paused' && sandbox.expiresAt && time('left', sandbox.expiresAt)],
    ['Size', `${sizeOf(sandbox)} · ${mebibytes(sandbox.diskSizeMB)} disk`],
    ['Template', given(sandbox.alias ?? sandbox.templateID)],
    ['Runtime', sandbox.runtime],
    ['Node', clientID && (may('fleet') ? h('a', { href: href(['nodes', clientID]) }, node) : node)],
    ['Region', given(sandbox.region)],
    ['Created', time('at', sandbox.startedAt)],
    ['Created by', h('a', { href: href(['sandboxes'], { creator: createdBy }) }, given(nameOf(createdBy)))],
  ])
}

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askForMetadata(sandbox, done) {
  const key = input({ required: true })
  const value = input()
  ask({
    title: 'Set metadata',
    text: 'Keys that were given at creation cannot change.',
    fields: [field('Key', key), field('Value', value, 'Leave it empty to remove the key.')],
    verb: 'Save',
    act: () => changeMetadata(sandbox, { [key.value]: value.value || null }),
    done,
  })
}

/** @param {Sandbox} sandbox */
function metadataOf({ metadata, state }) {
  const filter = new URLSearchParams(state === 'ended' ? { state } : {})
  const pairs = Object.entries(metadata).sort(([a], [b]) => a.localeCompare(b))
  if (!pairs.length) return empty('list', 'No metadata', 'Without an owner, cleanup can only report this sandbox.')
  return facts(
    pairs.map(([key, value]) => [
      given(key),
      value ? h('a', { href: href(['sandboxes'], narrowed(filter, key, value)) }, given(value)) : soft('empty'),
    ]),
  )
}

/** @type {Tab} */
export const overviewTab = (refresh) => async (sandbox) => {
  const isLive = sandbox.state !== 'ended'
  const edit = button('Set', () => askForMetadata(sandbox, refresh), { kind: 'small', 'aria-label': 'Set metadata' })
  const failure = (/** @type {unknown} */ error) => empty('alert', 'The charts could not be loaded', explain(error))
  return [
    isLive && !sandbox.unreachableSince && (await charts(sandbox).catch(failure)),
    h(
      'div',
      { class: 'columns', 'data-key': 'columns' },
      section({ title: 'Details' }, properties(sandbox)),
      section({ title: 'Metadata', action: isLive && mayUse('sandbox.write', sandbox) && edit }, metadataOf(sandbox)),
    ),
  ]
}
