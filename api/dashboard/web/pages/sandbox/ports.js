// The ports that listen or have a preview URL.
import { get, path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { mayUse } from '../../core/session.js'
import { ask, immediately } from '../../ui/dialogs.js'
import { field, input, options } from '../../ui/forms.js'
import { badge, button, empty, section, soft, status } from '../../ui/parts.js'
import { table, tableCard } from '../../ui/table.js'
import { isAnswering, listProcesses } from './processes.js'

/** @import {Exposure, Sandbox} from '../../core/types.js' */
/** @import {Choices} from '../../ui/forms.js' */
/** @import {Column} from '../../ui/table.js' */
/** @import {Tab} from './page.js' */

/** @type {Choices} */
const ACCESS = [
  ['token', 'Whoever has the link with its token'],
  ['slug', 'Whoever has the link, under a random name'],
  ['public', 'Anybody'],
]

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 * @param {number} [chosen]
 */
function askToShare({ sandboxID }, done, chosen) {
  const port = input({ type: 'number', min: 1, max: 65535, required: true, value: chosen })
  const access = h('select', {}, options(ACCESS))
  ask({
    title: 'Share a port',
    fields: [field('Port', port), field('Who may open it', access)],
    verb: 'Share',
    act: () => send('PUT', path`/sandboxes/${sandboxID}/ports/${port.valueAsNumber}`, { access: access.value }),
    done,
  })
}

/** @param {Exposure | undefined} exposure */
function linkTo(exposure) {
  const url = exposure?.localUrl ?? exposure?.url
  return url ? h('a', { href: url, target: '_blank', rel: 'noreferrer' }, new URL(url).host) : soft('–')
}

/** @type {Tab} */
export const portsTab = (refresh) => async (sandbox) => {
  if (sandbox.state === 'ended') return empty('plug', 'No ports', 'They were closed when the sandbox ended.')
  const mayShare = mayUse('sandbox.write', sandbox)
  /** @type {[Exposure[], number[]]} */
  const [exposures, listening] = await Promise.all([
    mayShare ? get(path`/sandboxes/${sandbox.sandboxID}/ports`) : [],
    isAnswering(sandbox) && mayUse('file.read', sandbox) ? listProcesses(sandbox).then((found) => found.listeningPorts) : [],
  ])
  const exposureOf = new Map(exposures.map((exposure) => [exposure.port, exposure]))
  const ports = [...new Set([...listening, ...exposureOf.keys()])].sort((a, b) => a - b)

  /** @param {number} port */
  function control(port) {
    if (!exposureOf.get(port)?.url) return button('Share', () => askToShare(sandbox, refresh, port), { kind: 'small' })
    const revoke = () => send('DELETE', path`/sandboxes/${sandbox.sandboxID}/ports/${port}`)
    return button('Revoke', immediately(revoke, `Port ${port} is closed.`, refresh), { kind: 'small danger' })
  }

  /** @param {string | undefined} access */
  const accessOf = (access) => (access ? badge(access, access === 'public' ? 'warn' : 'plain') : soft('Default'))
  /** @type {Column<number>[]} */
  const columns = [
    { label: 'Port', kind: 'title', cell: (port) => h('strong', {}, port) },
    { label: 'State', kind: 'state', cell: (port) => (listening.includes(port) ? status('listening', 'good') : status('not listening')) },
  ]
  if (mayShare)
    columns.push(
      { label: 'Access', cell: (port) => accessOf(exposureOf.get(port)?.access) },
      { label: 'Preview', kind: 'wide long', cell: (port) => linkTo(exposureOf.get(port)) },
      { label: 'Actions', kind: 'controls', cell: control },
    )
  return section(
    { title: 'Ports', action: mayShare && button('Share a port', () => askToShare(sandbox, refresh), { icon: 'plus', kind: 'small' }) },
    ports.length
      ? tableCard(table('Ports', columns, ports, (port) => port))
      : empty('plug', 'No ports', 'A port shows up here once a server in the sandbox listens on it.'),
  )
}
