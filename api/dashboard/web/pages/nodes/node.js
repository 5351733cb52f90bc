// One node: cordon, drain and remove it, and see what is still on it.
import { get, path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { count, mebibytes, number, sentence } from '../../core/format.js'
import { go, href } from '../../core/router.js'
import { caller } from '../../core/session.js'
import { ask, immediately } from '../../ui/dialogs.js'
import { checkbox, input } from '../../ui/forms.js'
import { live } from '../../ui/live.js'
import { backLink, button, empty, facts, given, meter, notice, pageHeader, section } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'
import { sandboxLink, stateOf } from '../sandboxes/cells.js'
import { conditionOf, drainProgress } from './cells.js'

/** @import {Visit} from '../../core/router.js' */
/** @import {HostDetail, Resident} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/** @type {Column<Resident>[]} */
const COLUMNS = [
  { label: 'Sandbox', kind: 'title', cell: (s) => (s.tenant === caller.tenant ? sandboxLink(s) : h('span', { class: 'id' }, s.sandboxID)) },
  { label: 'State', kind: 'state', cell: stateOf },
  { label: 'Tenant', cell: ({ tenant }) => given(tenant) },
  { label: 'Memory', kind: 'number', cell: ({ memoryMB }) => mebibytes(memoryMB) },
]
/** @type {Column<Resident>} */
const OBSTACLE = { label: 'Why it cannot move', kind: 'wide long', cell: ({ cannotMove }) => cannotMove && given(sentence(cannotMove)) }

/**
 * @param {HostDetail} node
 * @param {() => unknown} done
 */
function askToDrain({ nodeID, name }, done) {
  ask({
    title: ['Drain ', given(name), '?'],
    text: 'It takes no new sandboxes. Those on it pause briefly and move to other nodes, under the same ids and URLs. Any that cannot move stay, and are named.',
    verb: 'Drain',
    act: () => send('POST', path`/nodes/${nodeID}/drain`),
    done,
  })
}

/** @param {HostDetail} node */
function askToRemove({ nodeID, name, sandboxes }) {
  const force = input({ type: 'checkbox', required: true })
  ask({
    title: ['Remove ', given(name), '?'],
    text: 'Its credential is revoked. To come back, it needs a new token.',
    fields: sandboxes.length > 0 && checkbox(`Give up the ${count(sandboxes.length, 'sandbox')} still on it. A drain would save them.`, force),
    verb: 'Remove',
    destroys: true,
    act: () => send('DELETE', path`/nodes/${nodeID}` + (force.checked ? '?force=true' : '')),
    success: 'The node was removed.',
    done: () => go(href(['nodes'])),
  })
}

/**
 * @param {HostDetail} node
 * @param {() => unknown} done
 */
function askToDiscard({ nodeID, quarantinedSandboxes }, done) {
  ask({
    title: `Destroy ${count(quarantinedSandboxes.length, 'quarantined sandbox')}?`,
    text: 'Their files are deleted for good.',
    verb: 'Destroy',
    destroys: true,
    act: () => send('DELETE', path`/nodes/${nodeID}/quarantined`),
    done,
  })
}

/**
 * @param {HostDetail} node
 * @param {() => unknown} done
 */
function actionsFor(node, done) {
  const post = (/** @type {string} */ verb) => () => send('POST', path`/nodes/${node.nodeID}/${verb}`)
  return [
    node.state === 'active'
      ? button('Cordon', immediately(post('cordon'), 'The node takes no new sandboxes.', done), { icon: 'pause' })
      : button('Uncordon', immediately(post('uncordon'), 'The node takes sandboxes again.', done), { icon: 'play' }),
    !node.state.startsWith('drain') && button('Drain', () => askToDrain(node, done), { icon: 'leave', 'data-key': 'drain' }),
    button('Remove', () => askToRemove(node), { icon: 'trash', kind: 'danger' }),
  ]
}

/**
 * @param {HostDetail} node
 * @param {() => unknown} done
 */
function notices(node, done) {
  const { state, problem, silentSince, drainStartedAt, quarantinedSandboxes: strays } = node
  const discard = button('Destroy', () => askToDiscard(node, done), { kind: 'small danger' })
  const strayText = h('p', {}, 'It holds sandboxes that the database does not know: ', given(strays.map(({ sandboxID }) => sandboxID).join(', ')), '.')
  return [
    silentSince && notice('bad', 'alert', 'It fell silent ', time('ago', silentSince), '.'),
    problem && notice('warn', 'alert', given(sentence(problem))),
    strays.length > 0 && notice('warn', 'lock', h('div', { class: 'spread' }, strayText, discard)),
    state === 'draining' &&
      notice(node.unmovable ? 'warn' : 'info', 'leave', h('strong', {}, 'Draining: '), `${drainProgress(node)}.`, drainStartedAt && [' It began ', time('ago', drainStartedAt), '.']),
    state === 'drained' && notice('good', 'server', h('strong', {}, 'Drained. '), 'It can be shut down or removed.'),
  ]
}

/** @param {HostDetail} node */
function properties(node) {
  const capacity = facts([
    ['vCPUs reserved', meter(node.reserved.cpuCount, node.cpuCount, number)],
    ['Memory reserved', meter(node.reserved.memoryMB, node.memoryMB, mebibytes)],
    ['GPUs reserved', node.gpuCount > 0 && meter(node.reserved.gpuCount, node.gpuCount, number)],
    ['Runtimes', given(node.runtimes.join(', '))],
    ['Templates', given(node.templates.join(', ') || 'None')],
  ])
  const details = facts([
    ['Region', given(node.region)],
    ['Address', given(node.address)],
    ['Software', given(node.software)],
    ['Joined', time('at', node.joinedAt)],
    ['Last seen', node.seenAt && time('ago', node.seenAt)],
  ])
  return h('div', { class: 'columns' }, section({ title: 'Capacity' }, capacity), section({ title: 'Details' }, details))
}

/** @param {Visit} visit */
export function nodePage({ signal, segments: [, id] }) {
  const refresh = () => view.refresh()
  const pager = new Pager(refresh)

  /** @param {HostDetail} node */
  function draw(node) {
    const stuckFirst = [...node.sandboxes].sort((a, b) => Number(!a.cannotMove) - Number(!b.cannotMove))
    const page = pager.slice(stuckFirst)
    const columns = stuckFirst[0]?.cannotMove ? [...COLUMNS, OBSTACLE] : COLUMNS
    return [
      pageHeader(node.name, [conditionOf(node), node.nodeID !== node.name && h('span', { class: 'id' }, node.nodeID)], actionsFor(node, refresh)),
      h('div', { class: 'stack notices', 'data-key': 'notices' }, notices(node, refresh)),
      properties(node),
      section(
        { title: 'Sandboxes' },
        page.items.length
          ? tableCard(table('Sandboxes', columns, page.items, ({ sandboxID }) => sandboxID), pager.controls(page, stuckFirst.length))
          : empty('box', 'No sandboxes', 'Nothing runs or is paused on this node.'),
      ),
    ]
  }

  /** @type {import('../../ui/live.js').Live} */
  const view = live(signal, { load: () => get(path`/nodes/${id}`), draw })
  return [backLink('Nodes', href(['nodes'])), view.element]
}
