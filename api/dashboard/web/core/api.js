// The public REST API of the origin that served the page, called with the key of whoever signed in.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/**
 * @template T
 * @typedef {{items: T[], nextToken: string | null}} Page
 */

const KEY_ITEM = 'paddock.key'
const READ_PATIENCE_MS = 20_000
const TOLERATED_SKEW_MS = 5000

let skewMs = 0

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} message
   * @param {number} [retryAfterMs]
   */
  constructor(status, message, retryAfterMs = 0) {
    super(message)
    this.status = status
    this.retryAfterMs = retryAfterMs
  }
}

/** Fires `refused` when the API no longer takes the stored key. */
export const keyEvents = new EventTarget()

export function storedKey() {
  return sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM)
}

/**
 * @param {string} key
 * @param {boolean} [isLasting] Whether it outlives the tab; by default, as the key before it did.
 */
export function storeKey(key, isLasting = localStorage.getItem(KEY_ITEM) !== null) {
  forgetKey()
  ;(isLasting ? localStorage : sessionStorage).setItem(KEY_ITEM, key)
}

export function forgetKey() {
  sessionStorage.removeItem(KEY_ITEM)
  localStorage.removeItem(KEY_ITEM)
}

/** The time by the API's clock, so that a wrong one here does not falsify deadlines. */
export function now() {
  return Date.now() + skewMs
}

/**
 * A template tag that makes each value one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent))
}

/** @param {Query} query Empty values are left out. */
function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0)
  return given.map(([name, value], i) => `${i ? '&' : '?'}${name}=${encodeURIComponent(String(value))}`).join('')
}

/** @param {Response} response */
async function failureOf(response) {
  const body = await response.json().catch(() => null)
  const retryAfterMs = 1000 * (Number(response.headers.get('Retry-After')) || 0)
  return new ApiError(response.status, body?.message ?? `the API answered ${response.status}`, retryAfterMs)
}

/**
 * @param {string} method
 * @param {string} target
 * @param {unknown} [body]
 * @param {string | null} [key]
 */
async function request(method, target, body, key = storedKey()) {
  const response = await fetch(target, {
    method,
    headers: { Authorization: `Bearer ${key}`, ...(body ? { 'Content-Type': 'application/json' } : {}) },
    body: body ? JSON.stringify(body) : null,
    cache: 'no-store',
    signal: method === 'GET' ? AbortSignal.timeout(READ_PATIENCE_MS) : null,
  }).catch(() => {
    throw new ApiError(0, 'the API cannot be reached')
  })

  const skew = Date.parse(response.headers.get('Date') ?? '') - Date.now()
  skewMs = Math.abs(skew) > TOLERATED_SKEW_MS ? skew : 0
  if (response.ok) return response
  if (response.status === 401 && key === storedKey()) keyEvents.dispatchEvent(new Event('refused'))
  throw await failureOf(response)
}

/**
 * @param {string} target
 * @param {Query} [query]
 * @param {string} [key] In place of the stored one.
 * @returns {Promise<any>}
 */
export async function get(target, query = {}, key) {
  return (await request('GET', target + queryText(query), undefined, key)).json()
}

/**
 * @param {string} target
 * @param {Query} [query]
 * @returns {Promise<Page<any>>}
 */
export async function getPage(target, query = {}) {
  const response = await request('GET', target + queryText(query))
  return { items: await response.json(), nextToken: response.headers.get('X-Next-Token') }
}

/**
 * @param {'POST' | 'PUT' | 'PATCH' | 'DELETE'} method
 * @param {string} target
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function send(method, target, body) {
  const response = await request(method, target, body)
  return response.status === 204 ? null : response.json()
}
