// The fleet: its capacity, and every node by region.
import { get, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { count, mebibytes, number } from '../../core/format.js'
import { href } from '../../core/router.js'
import { ask, showSecret } from '../../ui/dialogs.js'
import { field, suggestingInput } from '../../ui/forms.js'
import { live } from '../../ui/live.js'
import { button, empty, given, meter, notice, pageHeader, section, tiles, twoLines } from '../../ui/parts.js'
import { table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'
import { conditionOf, drainProgress } from './cells.js'

/** @import {Visit} from '../../core/router.js' */
/** @import {Host} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/** @param {Host} node */
function nodeLink({ nodeID, name }) {
  return h('a', { class: 'name', href: href(['nodes', nodeID]) }, given(name))
}

/** @type {Column<Host>[]} */
const COLUMNS = [
  { label: 'Node', kind: 'title', cell: (node) => twoLines(nodeLink(node), given(node.runtimes.join(', '))) },
  { label: 'State', kind: 'state', cell: conditionOf },
  { label: 'vCPUs reserved', kind: 'gauge', cell: ({ reserved, cpuCount }) => meter(reserved.cpuCount, cpuCount, number) },
  { label: 'Memory reserved', kind: 'gauge', cell: ({ reserved, memoryMB }) => meter(reserved.memoryMB, memoryMB, mebibytes) },
  { label: 'Running', kind: 'number', cell: ({ running }) => number(running) },
  { label: 'Paused', kind: 'number', cell: ({ paused }) => number(paused) },
  { label: 'Last seen', cell: ({ seenAt }) => (seenAt ? time('ago', seenAt) : 'Never') },
]

/** @param {Host[]} nodes */
function regionsOf(nodes) {
  return [...new Set(nodes.map(({ region }) => region))].sort()
}

/** @param {Host[]} nodes */
function capacityOf(nodes) {
  const open = nodes.filter(({ state, health }) => state === 'active' && health === 'ready')
  const sum = (/** @type {Host[]} */ some, /** @type {(node: Host) => number} */ amount) => some.reduce((total, node) => total + amount(node), 0)
  return tiles([
    ['Nodes taking work', number(open.length), `of ${number(nodes.length)}`],
    ['Running sandboxes', number(sum(nodes, (node) => node.running)), `and ${number(sum(nodes, (node) => node.paused))} paused`],
    ['vCPUs reserved', number(sum(open, (node) => node.reserved.cpuCount)), `of ${number(sum(open, (node) => node.cpuCount))}`],
    ['Memory reserved', mebibytes(sum(open, (node) => node.reserved.memoryMB)), `of ${mebibytes(sum(open, (node) => node.memoryMB))}`],
  ])
}

function askToAdd() {
  const region = suggestingInput({}, async () => regionsOf(await get('/nodes')))
  ask({
    title: 'Add a node',
    text: 'A node joins with a token that works once.',
    fields: field('Region', region.nodes, "By default, this API's own."),
    verb: 'Make a token',
    act: () => send('POST', '/nodes/tokens', { region: region.control.value.trim() || null }),
    done: ({ token, expiresAt }) =>
      showSecret(
        'Join the fleet',
        ['Run this on the new machine within ', time('left', expiresAt), ', with an address at which it reaches this API.'],
        `sudo paddock-node --dir /var/lib/paddock/node --join ${location.origin} --join-token ${token}`,
      ),
  })
}

/** @param {Host[]} nodes */
function draw(nodes) {
  if (!nodes.length) return empty('server', 'The fleet has no nodes', 'No sandbox can start until one has joined.')
  const drains = nodes
    .filter(({ state }) => state === 'draining')
    .map((node) => notice(node.unmovable ? 'warn' : 'info', 'server', nodeLink(node), ` is draining: ${drainProgress(node)}.`))
  const regions = regionsOf(nodes).map((region) => {
    const local = nodes.filter((node) => node.region === region)
    const title = `Region ${region}`
    return section({ title, action: h('span', { class: 'soft' }, count(local.length, 'node')) }, tableCard(table(title, COLUMNS, local, ({ nodeID }) => nodeID)))
  })
  return [capacityOf(nodes), drains, h('div', { class: 'stack regions', 'data-key': 'regions' }, regions)]
}

/** @param {Visit} visit */
export function nodesPage({ signal }) {
  return [
    pageHeader('Nodes', null, button('Add a node', askToAdd, { icon: 'plus', kind: 'primary' })),
    live(signal, { load: () => get('/nodes'), draw }).element,
  ]
}
