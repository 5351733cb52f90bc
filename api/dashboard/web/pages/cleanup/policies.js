// Cleanups that the scheduler runs by itself.
import { get, path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { number, span } from '../../core/format.js'
import { may } from '../../core/session.js'
import { ask } from '../../ui/dialogs.js'
import { field, input, options } from '../../ui/forms.js'
import { live } from '../../ui/live.js'
import { button, empty, given, section, soft, status, twoLines } from '../../ui/parts.js'
import { table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'
import { metadataChips } from '../sandboxes/cells.js'
import { ownerEditor } from './owner.js'

/** @import {Policy} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/**
 * @param {string[]} taken The names in use, as saving under one would replace that policy.
 * @param {() => unknown} done
 */
function askToAdd(taken, done) {
  const name = input({ required: true, placeholder: 'nightly-builds' })
  const owner = ownerEditor([])
  const every = h('select', {}, options([60, 600, 3600].map((seconds) => [String(seconds), span(seconds)])))
  async function act() {
    if (taken.includes(name.value)) throw new Error(`a policy named '${name.value}' exists already`)
    await send('PUT', path`/cleanup-policies/${name.value}`, { metadata: owner.read(), everySeconds: Number(every.value) })
  }
  ask({
    title: 'Add a policy',
    text: "It kills this owner's finished and expired sandboxes without asking, by the same rules as a cleanup.",
    fields: [field('Name', name), owner.element, field('Every', every)],
    verb: 'Add policy',
    act,
    success: 'The policy was added.',
    done,
  })
}

/**
 * @param {Policy} policy
 * @param {() => unknown} done
 */
function askToDelete({ name }, done) {
  ask({
    title: ['Delete the policy ', given(name), '?'],
    text: 'Its sandboxes stay as they are.',
    verb: 'Delete',
    destroys: true,
    act: () => send('DELETE', path`/cleanup-policies/${name}`),
    success: 'The policy was deleted.',
    done,
  })
}

/** @param {Policy} policy */
function lastRunOf({ lastRun }) {
  if (!lastRun) return soft('Not yet')
  const overdue = lastRun.overdue ? `, ${number(lastRun.overdue)} overdue` : ''
  return twoLines(time('ago', lastRun.at), `${number(lastRun.killed)} killed, ${number(lastRun.left)} left${overdue}`)
}

/** @param {AbortSignal} signal */
export function policiesSection(signal) {
  const mayChange = may('sandbox.write')
  const refresh = () => view.refresh()
  /** @type {Column<Policy>[]} */
  const columns = [
    { label: 'Policy', kind: 'title', cell: ({ name }) => h('strong', {}, given(name)) },
    { label: 'State', kind: 'state', cell: ({ active }) => (active ? status('active', 'good') : status('its key has ended', 'bad')) },
    { label: 'Owner', kind: 'wide', cell: ({ metadata }) => metadataChips(metadata) },
    { label: 'Every', cell: ({ everySeconds }) => span(everySeconds) },
    { label: 'Last run', cell: lastRunOf },
    { label: 'Actions', kind: 'controls', cell: (policy) => mayChange && button('Delete', () => askToDelete(policy, refresh), { kind: 'small danger' }) },
  ]

  /** @param {Policy[]} policies */
  function draw(policies) {
    const add = button('Add a policy', () => askToAdd(policies.map(({ name }) => name), refresh), { icon: 'plus', kind: 'small' })
    return section(
      { title: 'Policies', action: mayChange && add },
      policies.length
        ? tableCard(table('Policies', columns, policies, ({ name }) => name))
        : empty('clock', 'No policies', "A policy cleans up after one owner on a schedule, so that nobody has to remember."),
    )
  }

  /** @type {import('../../ui/live.js').Live} */
  const view = live(signal, { load: () => get('/cleanup-policies'), draw })
  return view.element
}
