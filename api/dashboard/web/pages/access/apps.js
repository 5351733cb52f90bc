// The MCP clients that have signed in through OAuth.
import { get, path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { nameOf } from '../../core/session.js'
import { ask, copyable } from '../../ui/dialogs.js'
import { live } from '../../ui/live.js'
import { badge, button, empty, given, section, twoLines } from '../../ui/parts.js'
import { table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'

/** @import {App} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/**
 * @param {App} app
 * @param {() => unknown} done
 */
function askToDisconnect({ appID, name }, done) {
  ask({
    title: ['Disconnect ', given(name), '?'],
    text: 'It loses access at once. Its sandboxes go on.',
    verb: 'Disconnect',
    destroys: true,
    act: () => send('DELETE', path`/apps/${appID}`),
    success: 'The app was disconnected.',
    done,
  })
}

/** @param {AbortSignal} signal */
export function appsSection(signal) {
  /** @type {Column<App>[]} */
  const columns = [
    { label: 'App', kind: 'title long', cell: ({ name, redirectsTo }) => twoLines(h('strong', {}, given(name)), given(redirectsTo)) },
    { label: 'May', kind: 'wide long', cell: ({ scope }) => h('div', { class: 'chips' }, scope.split(' ').map((name) => badge(name))) },
    { label: 'Under the key', cell: ({ keyID }) => given(nameOf(keyID)) },
    { label: 'Connected', cell: ({ connectedAt }) => time('ago', connectedAt) },
    { label: 'Actions', kind: 'controls', cell: (app) => button('Disconnect', () => askToDisconnect(app, view.refresh), { kind: 'small danger' }) },
  ]

  /** @param {App[]} apps */
  function draw(apps) {
    if (apps.length) return tableCard(table('Connected apps', columns, apps, ({ appID }) => appID))
    return empty('plug', 'No apps are connected', 'Give an MCP client this address, and it will ask you to sign in.', copyable(`${location.origin}/mcp`))
  }

  /** @type {import('../../ui/live.js').Live} */
  const view = live(signal, { load: () => get('/apps'), draw })
  return section({ title: 'Connected apps', lead: 'MCP clients that have signed in. None gets more than its key allows.' }, view.element)
}
