// The small things that pages are made of.
import { h, svg } from '../core/dom.js'
import { icon } from './icons.js'

/** @import {Attributes, Content} from '../core/dom.js' */
/** @import {IconName} from './icons.js' */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

/** @param {string} text Somebody else's, which must not turn the direction of ours. */
export function given(text) {
  return h('bdi', {}, text)
}

/** @param {...Content} content */
export function soft(...content) {
  return h('span', { class: 'soft' }, ...content)
}

/**
 * @param {Content} first
 * @param {Content} second
 */
export function twoLines(first, second) {
  return h('div', { class: 'two-lines' }, h('div', {}, first), second ? h('small', {}, second) : null)
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export function badge(text, tone = 'plain') {
  return h('span', { class: `badge ${tone}` }, text)
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export function status(text, tone = 'plain') {
  return h('span', { class: `status ${tone}` }, text)
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {{icon?: IconName, kind?: string} & Attributes} [options] The rest are attributes.
 */
export function button(label, onclick, { icon: name, kind = '', ...attributes } = {}) {
  const all = { type: 'button', class: `button ${kind}`, onclick, ...attributes }
  return h('button', all, name && icon(name), label)
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return button('', onclick, { icon: name, kind: 'bare', 'aria-label': label, title: label })
}

/**
 * Also names the tab.
 * @param {string} title
 * @param {Content} lead
 * @param {...Content} actions
 */
export function pageHeader(title, lead, ...actions) {
  document.title = `${title} · Paddock`
  return h(
    'header',
    { class: 'page-header' },
    h('div', {}, h('h1', {}, given(title)), h('div', { class: 'lead' }, lead)),
    h('div', { class: 'actions' }, ...actions),
  )
}

/**
 * @param {string} label
 * @param {string} url
 */
export function backLink(label, url) {
  return h('a', { class: 'back', href: url }, icon('chevron'), label)
}

/**
 * @param {{title: string, lead?: Content, action?: Content}} heading
 * @param {...Content} content
 */
export function section({ title, lead, action }, ...content) {
  return h(
    'section',
    { 'aria-label': title, 'data-key': title },
    h('header', {}, h('div', {}, h('h2', {}, title), lead ? h('p', { class: 'soft' }, lead) : null), action),
    ...content,
  )
}

/** @param {[label: string, value: string, note?: Content][]} figures */
export function tiles(figures) {
  return h(
    'dl',
    { class: 'tiles' },
    figures.map(([label, value, note]) =>
      h('div', {}, h('dt', {}, label), h('dd', {}, h('strong', {}, value), note ? h('small', {}, note) : null)),
    ),
  )
}

/** @param {[label: Content, value: Content][]} rows Those without a value are left out. */
export function facts(rows) {
  return h(
    'dl',
    { class: 'card facts' },
    rows.map(([label, value]) => (value ? h('div', {}, h('dt', {}, label), h('dd', {}, value)) : null)),
  )
}

/**
 * @param {number} share From 0 to 1.
 * @param {Tone} [tone]
 */
export function bar(share, tone = 'good') {
  const width = `${(100 * Math.min(share || 0, 1)).toFixed(1)}%`
  return svg('svg', { class: `bar ${tone}`, 'aria-hidden': 'true' }, svg('rect', { width, height: '100%' }))
}

/**
 * @param {number} used
 * @param {number} limit
 * @param {(amount: number) => string} format
 */
export function meter(used, limit, format) {
  const tone = used > 0.9 * limit ? 'warn' : 'good'
  return h('div', { class: 'meter' }, h('span', {}, format(used), soft(` of ${format(limit)}`)), bar(used / limit, tone))
}

/**
 * @param {Tone} tone
 * @param {IconName} name
 * @param {...Content} content
 */
export function notice(tone, name, ...content) {
  return h('div', { class: `notice ${tone}`, role: tone === 'bad' && 'alert' }, icon(name), h('div', {}, ...content))
}

/**
 * Stands where there is nothing to show, and says what to do about it.
 * @param {IconName} name
 * @param {string} title
 * @param {Content} advice
 * @param {...Content} more
 */
export function empty(name, title, advice, ...more) {
  return h('div', { class: 'card empty', 'data-key': 'empty' }, icon(name), h('h3', {}, title), h('p', {}, advice), ...more)
}

/** @param {string} scope */
export function lacksScope(scope) {
  const advice = ['It takes a key with the scope ', h('code', {}, scope), '.']
  return empty('lock', 'Your key cannot see this', advice)
}
