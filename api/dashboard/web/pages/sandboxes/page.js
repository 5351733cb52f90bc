import { h, patch } from '../../core/dom.js'
import { href, record } from '../../core/router.js'
import { copyable } from '../../ui/dialogs.js'
import { input, options, segments } from '../../ui/forms.js'
import { icon } from '../../ui/icons.js'
import { live } from '../../ui/live.js'
import { button, empty, given, pageHeader } from '../../ui/parts.js'
import { askForCondition } from './filter-dialog.js'
import { conditionsOf, narrowed } from './filter.js'
import { Listing } from './listing.js'

/** @import {Visit} from '../../core/router.js' */
/** @import {Choices} from '../../ui/forms.js' */

const TYPING_PAUSE_MS = 250
/** Keeps a tab within a fifth of a key's default rate limit, however many groups are open. */
const MS_PER_REQUEST = 500
const MIN_REFRESH_MS = 3000

/** @type {Choices} */
const STATES = [
  ['', 'Live'],
  ['running', 'Running'],
  ['paused', 'Paused'],
  ['ended', 'Ended'],
]

/** @param {Visit} visit */
export function sandboxesPage({ signal, query }) {
  const events = { refresh: () => view.refresh(), refilter }
  let filter = query
  let listing = new Listing(filter, events)
  /** @type {string[]} */
  let metadataKeys = []
  let typing = 0

  const search = input({
    type: 'search',
    value: filter.get('q'),
    placeholder: 'Name, id or key=value',
    'aria-label': 'Search',
    oninput: searchSoon,
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => key === 'Enter' && takePair(),
  })
  /** @type {HTMLSelectElement} */
  const grouping = h('select', { 'aria-label': 'Group by', onchange: () => set('group', grouping.value) })
  const states = h('div')
  const conditions = h('div', { class: 'chips conditions' })

  /**
   * @param {URLSearchParams} next
   * @param {boolean} [replaces]
   */
  function refilter(next, replaces) {
    filter = next
    listing = new Listing(filter, events)
    record(href(['sandboxes'], filter), replaces)
    drawControls()
    view.refresh()
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  function set(name, value) {
    const next = new URLSearchParams(filter)
    if (value) next.set(name, value)
    else next.delete(name)
    refilter(next, name === 'q' && filter.has('q'))
  }

  /** What has an equals sign waits for Enter. */
  function searchSoon() {
    clearTimeout(typing)
    typing = setTimeout(() => signal.aborted || search.value.includes('=') || set('q', search.value.trim()), TYPING_PAUSE_MS)
  }

  function takePair() {
    const [, key, value] = /^([^=]+)=(.*)$/.exec(search.value) ?? []
    if (!key) return
    const next = narrowed(filter, key.trim(), value.trim())
    next.delete('q')
    search.value = ''
    refilter(next)
  }

  function clear() {
    search.value = ''
    refilter(new URLSearchParams())
    search.focus()
  }

  /** @param {ReturnType<typeof conditionsOf>[number]} condition */
  function conditionChip({ name, value, text }) {
    function onclick() {
      refilter(new URLSearchParams([...filter].filter((pair) => pair[0] !== name || pair[1] !== value)))
      search.focus()
    }
    return h('button', { class: 'chip', 'aria-label': `Remove the filter ${text}`, onclick }, given(text), icon('close'))
  }

  function drawControls() {
    const group = filter.get('group') ?? ''
    const keys = [...new Set([...metadataKeys, group])].filter(Boolean).sort()
    /** @type {Choices} */
    const groupings = keys.map((key) => [key, `Group by ${key}`])
    patch(grouping, options([['', 'No grouping'], ...groupings], group))
    if (grouping.value !== group) grouping.value = group
    patch(states, segments('State', STATES, filter.get('state') ?? '', (state) => set('state', state)))
    patch(conditions, conditionsOf(filter).map(conditionChip))
  }

  function nothing() {
    if ([...filter.keys()].some((name) => name !== 'group'))
      return empty('search', 'No sandbox matches', 'Try another state, or fewer conditions.', button('Clear the filter', clear))
    const advice = 'One that you start from an SDK, an agent or the command line shows up here by itself.'
    return empty('box', 'No sandboxes are running', advice, copyable('paddock create --metadata owner=me'))
  }

  const view = live(signal, {
    load: () => listing.load(),
    everyMs: () => Math.max(MIN_REFRESH_MS, MS_PER_REQUEST * listing.cost),
    draw(found) {
      metadataKeys = found.summary.metadataKeys
      drawControls()
      return found.summary.total.sandboxes ? listing.draw(found) : nothing()
    },
  })

  /** @param {KeyboardEvent} event */
  function focusSearch(event) {
    if (event.key !== '/' || (event.target instanceof Element && event.target.closest('input, select, dialog'))) return
    event.preventDefault()
    search.focus()
  }

  addEventListener('keydown', focusSearch, { signal })
  drawControls()
  return [
    pageHeader('Sandboxes', null),
    h(
      'div',
      { class: 'toolbar', role: 'search' },
      h('div', { class: 'search' }, icon('search'), search),
      states,
      button('Filter', () => askForCondition(filter, refilter), { icon: 'filter' }),
      grouping,
    ),
    conditions,
    view.element,
  ]
}
