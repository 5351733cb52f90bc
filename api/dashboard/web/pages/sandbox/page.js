// One sandbox: its state and actions, above one of several tabs.
import { ApiError, get, path } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { explain, sentence } from '../../core/format.js'
import { href } from '../../core/router.js'
import { live } from '../../ui/live.js'
import { backLink, empty, given, notice, pageHeader } from '../../ui/parts.js'
import { time } from '../../ui/time.js'
import { endOf, stateOf } from '../sandboxes/cells.js'
import { actionsFor } from './actions.js'
import { auditTab, logsTab } from './history.js'
import { overviewTab } from './overview.js'
import { portsTab } from './ports.js'
import { processesTab } from './processes.js'
import { snapshotsTab } from './snapshots.js'

/** @import {Content} from '../../core/dom.js' */
/** @import {Visit} from '../../core/router.js' */
/** @import {Sandbox} from '../../core/types.js' */

/**
 * Made once for a visit. What it returns is called at each refresh, and fetches and draws.
 * @typedef {(refresh: () => Promise<void>) => (sandbox: Sandbox) => Promise<Content>} Tab
 */

/** @type {[name: string, label: string, tab: Tab][]} */
const TABS = [
  ['', 'Overview', overviewTab],
  ['processes', 'Processes', processesTab],
  ['ports', 'Ports', portsTab],
  ['snapshots', 'Snapshots', snapshotsTab],
  ['logs', 'Logs', logsTab],
  ['audit', 'Audit trail', auditTab],
]

/**
 * Only the list knows those that have ended.
 * @param {string} id
 * @returns {Promise<Sandbox>}
 */
async function find(id) {
  try {
    return await get(path`/sandboxes/${id}`)
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error
    /** @type {Sandbox[]} */
    const ended = await get('/v2/sandboxes', { state: 'ended', search: id })
    return ended.find(({ sandboxID, name }) => sandboxID === id || name === id) ?? Promise.reject(error)
  }
}

/** @param {Sandbox} sandbox */
function keptNotice({ sandboxID, metadata, overdue, recoveredAt }) {
  const until = metadata.kept_until && [overdue ? ' It was due at ' : ' Until ', given(metadata.kept_until), '.']
  const work = recoveredAt
    ? ['Its work was recovered ', time('ago', recoveredAt), '.']
    : ['To save its work, push it or run ', h('code', {}, `paddock recover ${sandboxID} -o FILE`)]
  const reason = metadata.kept_reason && given(sentence(metadata.kept_reason))
  return notice('warn', 'bookmark', h('p', {}, h('strong', {}, overdue ? 'Kept, and overdue. ' : 'Kept. '), reason, until), h('p', {}, work))
}

/** @param {Sandbox} sandbox */
function notices(sandbox) {
  const { state, detail, endAt, unreachableSince, kept } = sandbox
  const more = detail && given(sentence(detail))
  if (state === 'ended') return notice('plain', 'clock', h('strong', {}, endOf(sandbox)), ', ', time('ago', endAt), '. ', more)
  return [
    unreachableSince &&
      notice('bad', 'alert', 'Its node fell silent ', time('ago', unreachableSince), '. If the node stays away, the sandbox ends as lost.'),
    more && notice('warn', 'alert', more),
    kept && keptNotice(sandbox),
  ]
}

/** @param {Visit} visit */
export function sandboxPage({ signal, segments: [, id, tabName] }) {
  const current = TABS.find(([name]) => name === tabName) ?? TABS[0]
  const refresh = () => view.refresh()
  const loadTab = current[2](refresh)

  /** A tab's failure leaves the state and the actions in reach. */
  async function load() {
    const sandbox = await find(id)
    const body = await loadTab(sandbox).catch((error) => empty('alert', 'This could not be loaded', explain(error)))
    return { sandbox, body: h('div', { class: 'stack' }, body) }
  }

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function draw({ sandbox, body }) {
    const { sandboxID, name } = sandbox
    const tabs = TABS.map((tab) =>
      h('a', { href: href(['sandboxes', sandboxID, tab[0]].filter(Boolean)), 'aria-current': tab === current && 'page' }, tab[1]),
    )
    return [
      pageHeader(name ?? sandboxID, [stateOf(sandbox), name && h('span', { class: 'id' }, sandboxID)], actionsFor(sandbox, refresh)),
      h('div', { class: 'stack notices', 'data-key': 'notices' }, notices(sandbox)),
      h('nav', { class: 'tabs', 'aria-label': 'Sandbox' }, tabs),
      body,
    ]
  }

  /** @type {import('../../ui/live.js').Live} */
  const view = live(signal, { load, draw })
  return [backLink('Sandboxes', href(['sandboxes'])), view.element]
}
