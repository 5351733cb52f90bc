// Tables, which become cards on a narrow screen, and the paging of long ones.
import { getPage } from '../core/api.js'
import { h } from '../core/dom.js'
import { number } from '../core/format.js'
import { button } from './parts.js'

/** @import {Page, Query} from '../core/api.js' */
/** @import {Content} from '../core/dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: Row) => Content} cell
 * @property {string} [kind] Classes: `number`, `wide` (a line to itself on a phone), `controls`, `minor`.
 */

export const PAGE_SIZE = 50

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string | number} keyOf
 */
export function table(label, columns, rows, keyOf) {
  const heads = columns.map(({ label, kind }) => h('th', { scope: 'col', class: kind }, h('span', {}, label)))
  const lines = rows.map((row, index) =>
    h(
      'tr',
      { 'data-key': keyOf(row, index) },
      columns.map(({ label, cell, kind }) => h('td', { class: kind, 'data-label': label }, cell(row))),
    ),
  )
  return h('table', { 'aria-label': label }, h('thead', {}, h('tr', {}, heads)), h('tbody', {}, lines))
}

/** @param {...Content} content */
export function tableCard(...content) {
  return h('div', { class: 'card table-card', 'data-key': 'table' }, ...content)
}

/** One page at a time, so that a list of any length costs the same to show and to refresh. */
export class Pager {
  /** @type {string[]} The token of each page after the first, up to the one shown. */
  #trail = []
  #onTurn

  /** @param {() => unknown} onTurn */
  constructor(onTurn) {
    this.#onTurn = onTurn
  }

  rewind() {
    this.#trail = []
  }

  /**
   * Steps back from a page that has become empty.
   * @param {string} target
   * @param {Query} [query]
   * @returns {Promise<Page<any>>}
   */
  async load(target, query) {
    const trail = this.#trail
    const page = await getPage(target, { ...query, limit: PAGE_SIZE, nextToken: trail.at(-1) })
    if (page.items.length || !trail.length || trail !== this.#trail) return page
    this.#trail = trail.slice(0, -1)
    return this.load(target, query)
  }

  /**
   * The same for a list that is all here.
   * @template Row
   * @param {Row[]} rows
   * @returns {Page<Row>}
   */
  slice(rows) {
    this.#trail = this.#trail.slice(0, Math.max(Math.ceil(rows.length / PAGE_SIZE) - 1, 0))
    const end = (this.#trail.length + 1) * PAGE_SIZE
    return { items: rows.slice(end - PAGE_SIZE, end), nextToken: end < rows.length ? String(end) : null }
  }

  /**
   * Nothing, if there is only one page.
   * @param {Page<unknown>} page
   * @param {number} [total]
   */
  controls({ items, nextToken }, total) {
    const trail = this.#trail
    if (!trail.length && !nextToken) return null
    const before = trail.length * PAGE_SIZE
    const range = `${number(before + 1)}–${number(before + items.length)}${total ? ` of ${number(total)}` : ''}`
    return h(
      'nav',
      { class: 'pager', 'aria-label': 'Pages' },
      h('span', {}, range),
      this.#turner('Previous', trail.length ? trail.slice(0, -1) : null),
      this.#turner('Next', nextToken ? [...trail, nextToken] : null),
    )
  }

  /**
   * A button that is `disabled` would drop the keyboard's focus.
   * @param {string} label
   * @param {string[] | null} trail
   */
  #turner(label, trail) {
    const turn = () => {
      if (!trail) return
      this.#trail = trail
      this.#onTurn()
    }
    return button(label, turn, { kind: 'small', 'aria-disabled': !trail && 'true' })
  }
}
