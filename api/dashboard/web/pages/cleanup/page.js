// Preview a cleanup, then confirm it.
import { send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { count } from '../../core/format.js'
import { href, record } from '../../core/router.js'
import { may } from '../../core/session.js'
import { ask } from '../../ui/dialogs.js'
import { field, form, input, submitButton } from '../../ui/forms.js'
import { button, notice, pageHeader } from '../../ui/parts.js'
import { metadataOf, narrowed } from '../sandboxes/filter.js'
import { ownerEditor } from './owner.js'
import { policiesSection } from './policies.js'
import { doomedIn, verdictsOf } from './report.js'

/** @import {Content} from '../../core/dom.js' */
/** @import {Visit} from '../../core/router.js' */
/** @import {CleanupReport} from '../../core/types.js' */
/** @typedef {{metadata: Record<string, string>, finished: string[]}} Order */

/** For one request: well within what it may name, beside the finished tasks. */
const MAX_IDS = 1000

/**
 * Names what the preview showed, so that nothing else is killed, however things have changed.
 * @param {Order} order
 * @param {string[]} ids
 * @returns {Promise<CleanupReport>}
 */
async function apply(order, ids) {
  const sandboxes = []
  for (let start = 0; start < ids.length; start += MAX_IDS) {
    const report = await send('POST', '/sandboxes/cleanup', { ...order, apply: true, sandboxIDs: ids.slice(start, start + MAX_IDS) })
    sandboxes.push(...report.sandboxes)
  }
  return { applied: true, sandboxes }
}

/** @param {Order} order */
function urlOf({ metadata, finished }) {
  let query = new URLSearchParams(finished.map((task) => ['finished', task]))
  for (const [key, value] of Object.entries(metadata)) query = narrowed(query, key, value)
  return href(['cleanup'], query)
}

/** @param {Visit} visit */
export function cleanupPage({ signal, query }) {
  const result = h('div', { class: 'stack result', tabindex: -1 })
  let edits = 0
  const owner = ownerEditor(metadataOf(query), withdraw)
  const tasks = input({ value: query.getAll('finished').join(', '), placeholder: 'T-101, T-102' })

  /** A preview must not stay beside a form that now says something else. */
  function withdraw() {
    edits++
    result.replaceChildren()
  }

  /**
   * @param {CleanupReport} report
   * @param {string} headline
   * @param {Content} [action]
   */
  function show(report, headline, action) {
    const banner = notice(report.applied ? 'good' : 'plain', 'broom', h('div', { class: 'spread' }, h('strong', {}, headline), action))
    result.replaceChildren(banner, verdictsOf(report))
    result.focus()
  }

  /**
   * @param {Order} order
   * @param {string[]} ids
   */
  function confirm(order, ids) {
    ask({
      title: `Kill ${count(ids.length, 'sandbox')}?`,
      text: 'Their files are deleted for good. Each is judged again at the moment of the kill, and none that the preview did not list is touched.',
      verb: 'Kill',
      destroys: true,
      act: () => apply(order, ids),
      done(report) {
        const killed = doomedIn(report).length
        const rest = killed < ids.length ? ` ${count(ids.length - killed, 'other')} had changed or ended since the preview.` : ''
        show(report, `Killed ${count(killed, 'sandbox')}.${rest}`)
      },
    })
  }

  async function preview() {
    withdraw()
    const editsBefore = edits
    const order = { metadata: owner.read(), finished: tasks.value.split(',').map((task) => task.trim()).filter(Boolean) }
    record(urlOf(order))
    /** @type {CleanupReport} */
    const report = await send('POST', '/sandboxes/cleanup', order)
    if (edits !== editsBefore) return

    const ids = doomedIn(report).map(({ sandboxID }) => sandboxID)
    const matched = report.sandboxes.filter(({ rule }) => rule !== 'unowned').length
    if (!matched) return show(report, 'No running or paused sandbox has this owner.')
    if (!ids.length) return show(report, `Nothing to clean up among ${count(matched, 'sandbox')}.`)
    const kill = button(`Kill ${count(ids.length, 'sandbox')}`, () => confirm(order, ids), { kind: 'danger solid' })
    show(report, `${ids.length} of ${count(matched, 'sandbox')} can go. Nothing has been killed yet.`, may('sandbox.write') && kill)
  }

  const help = 'Optional: values of task_id, between commas. A task_status of finished counts too.'
  const orderForm = form(preview, [owner.element, field('Finished tasks', tasks, help)], submitButton('Preview'))
  if (metadataOf(query).length) queueMicrotask(() => orderForm.requestSubmit())
  return [
    pageHeader('Cleanup', "Ends one owner's sandboxes whose task is finished or whose time has expired. Kept work is spared."),
    h('div', { class: 'card padded order', oninput: withdraw }, orderForm),
    result,
    policiesSection(signal),
  ]
}
