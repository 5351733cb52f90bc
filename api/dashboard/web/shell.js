// What surrounds every page: the navigation, the theme and who is signed in.
import { h, patch } from './core/dom.js'
import { ROOT, href } from './core/router.js'
import { caller, may } from './core/session.js'
import { accessPage } from './pages/access/page.js'
import { cleanupPage } from './pages/cleanup/page.js'
import { nodePage } from './pages/nodes/node.js'
import { nodesPage } from './pages/nodes/page.js'
import { sandboxPage } from './pages/sandbox/page.js'
import { sandboxesPage } from './pages/sandboxes/page.js'
import { usagePage } from './pages/usage.js'
import { icon } from './ui/icons.js'
import { empty, given, iconButton, lacksScope, pageHeader, twoLines } from './ui/parts.js'

/** @import {Content} from './core/dom.js' */
/** @import {Visit} from './core/router.js' */
/** @import {IconName} from './ui/icons.js' */

/**
 * @typedef {object} Area
 * @property {string} name The first segment of its URLs.
 * @property {string} label
 * @property {IconName} icon
 * @property {(visit: Visit) => Content} page
 * @property {(visit: Visit) => Content} [itemPage]
 * @property {string} [scope]
 */

/** @type {Area[]} */
const AREAS = [
  { name: 'sandboxes', label: 'Sandboxes', icon: 'box', page: sandboxesPage, itemPage: sandboxPage },
  { name: 'cleanup', label: 'Cleanup', icon: 'broom', page: cleanupPage },
  { name: 'usage', label: 'Usage', icon: 'bars', page: usagePage },
  { name: 'nodes', label: 'Nodes', icon: 'server', page: nodesPage, itemPage: nodePage, scope: 'fleet' },
  { name: 'access', label: 'Access', icon: 'key', page: accessPage },
]

const THEME_ITEM = 'paddock.theme'

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? ''
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const wanted = (localStorage.getItem(THEME_ITEM) ?? system) === 'dark' ? 'light' : 'dark'
  if (wanted === system) localStorage.removeItem(THEME_ITEM)
  else localStorage.setItem(THEME_ITEM, wanted)
  applyTheme()
}

/**
 * @param {Area | undefined} area
 * @param {Visit} visit
 */
function pageOf(area, visit) {
  const page = visit.segments.length > 1 ? area?.itemPage : area?.page
  if (!area || !page) {
    const home = h('a', { href: ROOT }, 'Go to the sandboxes')
    return [pageHeader('Not found', null), empty('search', 'There is no such page', home)]
  }
  return area.scope && !may(area.scope) ? [pageHeader(area.label, null), lacksScope(area.scope)] : page(visit)
}

/** @param {() => void} signOut */
export function shell(signOut) {
  const nav = h('nav', { 'aria-label': 'Main' })
  const main = h('main', { tabindex: -1 })
  const skip = h('button', { class: 'button skip', onclick: () => main.focus() }, 'Skip to the content')
  const brand = h('a', { class: 'brand', href: ROOT }, h('img', { src: `${ROOT}/assets/icon.svg`, alt: '' }), 'Paddock')
  const account = h(
    'div',
    { class: 'account' },
    twoLines(given(caller.name), given(caller.tenant)),
    iconButton('contrast', 'Switch between light and dark', switchTheme),
    iconButton('leave', 'Sign out', signOut),
  )

  /** @param {Visit} visit */
  function show(visit) {
    const isFirst = !main.firstChild
    const current = AREAS.find(({ name }) => name === (visit.segments[0] ?? AREAS[0].name))
    const links = AREAS.filter(({ scope }) => !scope || may(scope)).map((area) =>
      h('a', { href: href([area.name]), 'aria-current': area === current && 'page' }, icon(area.icon), area.label),
    )
    patch(nav, links)
    main.replaceChildren(h('div', { class: 'stack page' }, pageOf(current, visit)))
    if (!isFirst) main.focus({ preventScroll: true })
    scrollTo(0, 0)
  }

  return { element: h('div', { class: 'shell' }, skip, h('aside', {}, brand, nav, account), main), show }
}

applyTheme()
