import { path, send, storeKey } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { caller, may } from '../../core/session.js'
import { ask, showSecret } from '../../ui/dialogs.js'
import { field, input, options } from '../../ui/forms.js'
import { live } from '../../ui/live.js'
import { badge, button, given, lacksScope, notice, section, soft, status, twoLines } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'

/** @import {Key} from '../../core/types.js' */
/** @import {Choices} from '../../ui/forms.js' */
/** @import {Column} from '../../ui/table.js' */

const DAY_S = 86_400

/** The first key has no preset, but these and all the others. */
const OPERATOR_SCOPES = ['fleet', 'admin', 'egress.write', 'exec']

/** @type {Choices} */
const PRESETS = [
  ['sandbox', 'sandbox: creates and uses sandboxes'],
  ['ci', 'ci: the same, but only its own'],
  ['read-only', 'read-only: looks, and reads files'],
  ['admin', "admin: also manages the tenant's keys"],
  ['operator', 'operator: also tenants and nodes'],
]

/** @type {Choices} */
const LIFETIMES = [
  ['', 'Never'],
  ...[1, 30, 90, 365].map((days) => /** @type {Choices[number]} */ ([String(days * DAY_S), days === 1 ? 'In a day' : `In ${days} days`])),
]

/** @type {Choices} */
const OVERLAPS = [
  ['0', 'At once'],
  ['3600', 'In an hour'],
  [String(DAY_S), 'In a day'],
]

/** @param {Key} key */
function reveal({ name, key = '' }) {
  showSecret(['The secret of ', given(name)], 'Copy it now. Paddock keeps only its hash, and cannot show it again.', key)
}

/** @param {() => unknown} refresh */
function askToCreate(refresh) {
  const name = input({ required: true, maxlength: 128, placeholder: 'What it is for' })
  const preset = h('select', {}, options(PRESETS.filter(([value]) => value !== 'operator' || may('fleet'))))
  const lifetime = h('select', {}, options(LIFETIMES))
  ask({
    title: 'Create a key',
    fields: [field('Name', name), field('Rights', preset), field('Expires', lifetime)],
    verb: 'Create',
    act: () => send('POST', '/keys', { name: name.value, preset: preset.value, expiresInSeconds: Number(lifetime.value) || null }),
    done(key) {
      reveal(key)
      refresh()
    },
  })
}

/**
 * @param {Key} key
 * @param {() => unknown} refresh
 */
function askToRotate({ keyID, name }, refresh) {
  const overlap = h('select', {}, options(OVERLAPS))
  ask({
    title: ['Rotate ', given(name), '?'],
    text: 'The key gets a new secret, and keeps its rights and its sandboxes.',
    fields: field('The old secret ends', overlap),
    verb: 'Rotate',
    act: () => send('POST', path`/keys/${keyID}/rotate`, { overlapSeconds: Number(overlap.value) }),
    done(key) {
      if (keyID === caller.keyID) storeKey(key.key)
      reveal(key)
      refresh()
    },
  })
}

/**
 * @param {Key} key
 * @param {() => unknown} done
 */
function askToRevoke({ keyID, name }, done) {
  ask({
    title: ['Revoke ', given(name), '?'],
    text: 'It stops working at once and for good, with its tokens and connected apps. Its sandboxes go on.',
    fields: keyID === caller.keyID && notice('warn', 'alert', 'You are signed in with this key.'),
    verb: 'Revoke',
    destroys: true,
    act: () => send('DELETE', path`/keys/${keyID}`),
    success: 'The key was revoked.',
    done,
  })
}

/** @param {Key} key */
function rightsOf({ preset, scopes, ownOnly, sandboxName }) {
  const limit = sandboxName ? ['only ', given(sandboxName)] : ownOnly && 'only its own'
  return twoLines(h('span', { title: scopes.join(', ') }, preset ?? (OPERATOR_SCOPES.every((scope) => scopes.includes(scope)) ? 'operator' : scopes.join(', '))), limit)
}

/** @param {AbortSignal} signal */
export function keysSection(signal) {
  if (!may('admin')) return section({ title: 'API keys' }, lacksScope('admin'))
  const refresh = () => view.refresh()
  const pager = new Pager(refresh)

  const title = (/** @type {Key} */ { keyID, name }) => [h('strong', {}, given(name)), keyID === caller.keyID && [' ', badge('you', 'info')]]
  const controls = (/** @type {Key} */ key) => [
    button('Rotate', () => askToRotate(key, refresh), { kind: 'small' }),
    button('Revoke', () => askToRevoke(key, refresh), { kind: 'small danger' }),
  ]
  /** @type {Column<Key>[]} */
  const columns = [
    { label: 'Key', kind: 'title long', cell: (key) => twoLines(title(key), h('span', { class: 'id' }, `…${key.hint}`)) },
    { label: 'State', kind: 'state', cell: ({ state }) => status(state, state === 'active' ? 'good' : 'plain') },
    { label: 'Rights', kind: 'long', cell: rightsOf },
    { label: 'Created', cell: ({ createdAt }) => time('ago', createdAt) },
    { label: 'Expires', cell: ({ state, expiresAt }) => (state !== 'active' ? soft('–') : expiresAt ? ['in ', time('left', expiresAt)] : soft('Never')) },
    { label: 'Actions', kind: 'controls', cell: (key) => key.state === 'active' && controls(key) },
  ]

  /** @type {import('../../ui/live.js').Live} */
  const view = live(signal, {
    load: () => pager.load('/keys'),
    draw: (page) => tableCard(table('API keys', columns, page.items, ({ keyID }) => keyID), pager.controls(page)),
  })
  const create = button('Create a key', () => askToCreate(refresh), { icon: 'plus', kind: 'primary' })
  return section({ title: 'API keys', lead: 'For the SDKs, the command line and this dashboard.', action: create }, view.element)
}
