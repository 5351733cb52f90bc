// Everything that a page shows follows from its URL, so any view can be bookmarked or passed on.

export const ROOT = '/dashboard'

/**
 * What a page is given. `signal` aborts when it is left.
 * @typedef {{signal: AbortSignal, segments: string[], query: URLSearchParams}} Visit
 */

/** @type {() => void} */
let show = () => {}

/**
 * @param {string[]} segments
 * @param {URLSearchParams | Record<string, string>} [query]
 */
export function href(segments, query) {
  const search = String(new URLSearchParams(query))
  return [ROOT, ...segments.map(encodeURIComponent)].join('/') + (search && `?${search}`)
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment)
  } catch {
    return segment
  }
}

export function currentSegments() {
  return location.pathname.slice(ROOT.length).split('/').filter(Boolean).map(decode)
}

/**
 * Notes a change that the page has made itself.
 * @param {string} url
 * @param {boolean} [replaces] Leaves no step for the back button.
 */
export function record(url, replaces = false) {
  if (replaces || url === location.pathname + location.search) history.replaceState(null, '', url)
  else history.pushState(null, '', url)
}

/** @param {string} url */
export function go(url) {
  record(url)
  show()
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest('a') : null
  const wantsNewTab = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey
  const target = link?.getAttribute('href')
  if (!target?.startsWith(ROOT) || wantsNewTab || event.defaultPrevented) return
  event.preventDefault()
  go(target)
}

/** @param {() => void} showPage Called after each move. */
export function startRouter(showPage) {
  show = showPage
  addEventListener('popstate', show)
  addEventListener('click', followLink)
}
