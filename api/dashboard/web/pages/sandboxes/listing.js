// The sandboxes that a filter matches, flat or in groups. The API counts and groups; only the
// pages that are open are fetched.
import { h } from '../../core/dom.js'
import { count, mebibytes, number } from '../../core/format.js'
import { nameOf } from '../../core/session.js'
import { icon } from '../../ui/icons.js'
import { given, soft, tiles, twoLines } from '../../ui/parts.js'
import { PAGE_SIZE, Pager, table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'
import { endOf, metadataChips, sandboxLink, sizeOf, stateOf, timeLeft } from './cells.js'
import { apiQuery, narrowed, summarize } from './filter.js'

/** @import {Page} from '../../core/api.js' */
/** @import {Content} from '../../core/dom.js' */
/** @import {Group, Sandbox, Summary, Tally} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/** @typedef {string | null} Value Of the key that groups; null where it is absent, or nothing groups. */
/** @typedef {{summary: Summary, pages: Map<Value, Page<Sandbox>>}} Found */

const MAX_OPEN_AT_FIRST = 6

/**
 * As many of the first groups as fit on a page.
 * @param {Group[]} groups
 */
function openAtFirst(groups) {
  let shown = 0
  return groups.slice(0, MAX_OPEN_AT_FIRST).filter(({ sandboxes }) => (shown += sandboxes) <= PAGE_SIZE)
}

/** @param {Tally} total */
function totals(total) {
  return tiles([
    ['Running', number(total.running)],
    ['Paused', number(total.paused)],
    ['Kept', number(total.kept)],
    ['vCPUs in use', number(total.cpuCount)],
    ['Memory held', mebibytes(total.memoryMB)],
  ])
}

/** @param {Tally} tally */
function describe({ sandboxes, paused, kept, cpuCount, memoryMB }) {
  const size = cpuCount && `${number(cpuCount)} vCPU · ${mebibytes(memoryMB)}`
  const parts = [count(sandboxes, 'sandbox'), paused && `${number(paused)} paused`, kept && `${number(kept)} kept`, size]
  return parts.filter(Boolean).join(' · ')
}

export class Listing {
  /** @type {Map<Value, Pager>} The groups that are open. */
  #open = new Map()
  #isNew = true
  #filter
  #key
  #events

  /**
   * @param {URLSearchParams} filter
   * @param {{refresh: () => unknown, refilter: (filter: URLSearchParams) => void}} events
   */
  constructor(filter, events) {
    this.#filter = filter
    this.#key = filter.get('group')
    this.#events = events
    if (!this.#key) this.#toggle(null)
  }

  /** How many requests a load makes. */
  get cost() {
    return 1 + this.#open.size
  }

  /** @param {Value} value */
  #toggle(value) {
    if (!this.#open.delete(value)) this.#open.set(value, new Pager(this.#events.refresh))
  }

  /** @returns {Promise<Found['pages']>} */
  async #loadPages() {
    const loads = [...this.#open].map(async ([value, pager]) => {
      const filter = this.#key ? narrowed(this.#filter, this.#key, value) : this.#filter
      return /** @type {const} */ ([value, await pager.load('/v2/sandboxes', apiQuery(filter))])
    })
    return new Map(await Promise.all(loads))
  }

  /** @returns {Promise<Found>} */
  async load() {
    const counting = summarize({ ...apiQuery(this.#filter), groupBy: this.#key })
    if (this.#key && this.#isNew) {
      const { groups } = await counting
      if (this.#isNew) for (const { value } of openAtFirst(groups)) this.#toggle(value)
      this.#isNew = false
    }
    const [summary, pages] = await Promise.all([counting, this.#loadPages()])
    return { summary, pages }
  }

  /** @returns {Column<Sandbox>[]} */
  #columns() {
    const choose = (/** @type {string} */ key, /** @type {string} */ value) => this.#events.refilter(narrowed(this.#filter, key, value))
    const others = (/** @type {Sandbox} */ { metadata }) => Object.fromEntries(Object.entries(metadata).filter(([key]) => key !== this.#key))
    const ending = (/** @type {Sandbox} */ s) => twoLines(endOf(s), time('ago', s.endAt))
    const timing = this.#filter.get('state') === 'ended' ? { label: 'End', kind: 'ending' } : { label: 'Time left', kind: 'timing' }
    return [
      { label: 'Sandbox', kind: 'title', cell: (s) => twoLines(sandboxLink(s), [given(s.alias ?? s.templateID), ' · ', time('ago', s.startedAt)]) },
      { label: 'State', kind: 'state', cell: stateOf },
      { ...timing, cell: (s) => (s.state === 'ended' ? ending(s) : timeLeft(s)) },
      { label: 'Size', kind: 'size', cell: (s) => twoLines(sizeOf(s), s.runtime) },
      { label: 'Node', kind: 'place', cell: (s) => twoLines(given(nameOf(s.clientID)), given(s.region)) },
      { label: 'Metadata', kind: 'wide', cell: (s) => metadataChips(others(s), choose) },
    ]
  }

  /**
   * @param {Found} found
   * @param {Value} value
   * @param {number} total
   */
  #rows({ pages }, value, total) {
    const page = pages.get(value)
    const pager = this.#open.get(value)
    return page && pager && [table('Sandboxes', this.#columns(), page.items, (s) => s.sandboxID), pager.controls(page, total)]
  }

  /**
   * @param {Found} found
   * @param {Group} group
   */
  #group(found, group) {
    const { value } = group
    const onclick = () => {
      this.#toggle(value)
      this.#events.refresh()
    }
    const title = value ? given(value) : soft(value === null ? 'No ' : 'Empty ', given(this.#key ?? ''))
    const head = [icon('chevron'), h('strong', {}, title), h('small', {}, describe(group))]
    return h(
      'div',
      { class: 'card table-card', 'data-key': JSON.stringify(value) },
      h('h2', {}, h('button', { class: 'group', 'aria-expanded': String(this.#open.has(value)), onclick }, head)),
      this.#rows(found, value, group.sandboxes),
    )
  }

  /**
   * @param {Found} found Has at least one sandbox.
   * @returns {Content}
   */
  draw(found) {
    const { total, groups, groupCount } = found.summary
    const more = groupCount - groups.length
    return [
      total.ended < total.sandboxes && totals(total),
      h(
        'div',
        { class: 'listing' },
        this.#key ? groups.map((group) => this.#group(found, group)) : tableCard(this.#rows(found, null, total.sandboxes)),
      ),
      more > 0 && h('p', { class: 'soft' }, `There are ${number(more)} smaller groups too. A filter finds any of them.`),
    ]
  }
}
