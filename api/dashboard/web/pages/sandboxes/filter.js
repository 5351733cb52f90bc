// Which sandboxes to show. A filter is a URL's query: see docs/dashboard.md for its parameters.
import { get } from '../../core/api.js'
import { nameOf } from '../../core/session.js'

/** @import {Query} from '../../core/api.js' */
/** @import {Summary} from '../../core/types.js' */

export const EVERY_STATE = 'running,paused,ended'

const METADATA_PREFIX = 'm.'
/** The conditions, besides metadata, that hold one value each. */
export const PROPERTIES = new Map([
  ['region', 'Region'],
  ['template', 'Template'],
  ['creator', 'Created by'],
])

/**
 * @param {URLSearchParams} filter
 * @returns {[key: string, value: string][]}
 */
export function metadataOf(filter) {
  const pairs = [...filter].filter(([name]) => name.startsWith(METADATA_PREFIX))
  return pairs.map(([name, value]) => [name.slice(METADATA_PREFIX.length), value])
}

/**
 * A copy that also asks for this value, or with null for the key's absence.
 * @param {URLSearchParams} filter
 * @param {string} key
 * @param {string | null} value
 */
export function narrowed(filter, key, value) {
  const copy = new URLSearchParams(filter)
  if (value === null) copy.append('lacks', key)
  else copy.set(METADATA_PREFIX + key, value)
  return copy
}

/** @param {string} text As the E2B SDKs send a side of a pair, and so as the API reads it. */
function escapeTwice(text) {
  return encodeURIComponent(encodeURIComponent(text))
}

/**
 * @param {URLSearchParams} filter
 * @returns {Query}
 */
export function apiQuery(filter) {
  return {
    state: filter.get('state'),
    search: filter.get('q'),
    region: filter.get('region'),
    template: filter.get('template'),
    created_by: filter.get('creator'),
    metadata: metadataOf(filter).map((pair) => pair.map(escapeTwice).join('=')).join('&'),
    has_metadata: filter.getAll('has').join(),
    lacks_metadata: filter.getAll('lacks').join(),
  }
}

/**
 * Each condition that has no control of its own, in words.
 * @param {URLSearchParams} filter
 */
export function conditionsOf(filter) {
  return [...filter].flatMap(([name, value]) => {
    let text = ''
    if (name.startsWith(METADATA_PREFIX)) text = `${name.slice(METADATA_PREFIX.length)}=${value}`
    else if (name === 'has' || name === 'lacks') text = `${name} ${value}`
    else if (PROPERTIES.has(name)) text = `${PROPERTIES.get(name)} ${name === 'creator' ? nameOf(value) : value}`
    return text ? [{ name, value, text }] : []
  })
}

/**
 * @param {Query} query
 * @returns {Promise<Summary>}
 */
export function summarize(query) {
  return get('/sandbox-summary', query)
}

/** @param {string} [state] */
export async function knownKeys(state) {
  return (await summarize({ state })).metadataKeys
}

/**
 * @param {string} key
 * @param {string} [state]
 */
export async function knownValues(key, state) {
  return (await summarize({ state, groupBy: key })).groups.flatMap(({ value }) => value ?? [])
}
