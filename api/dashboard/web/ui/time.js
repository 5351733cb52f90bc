// Times that keep counting between refreshes.
import { now } from '../core/api.js'
import { h } from '../core/dom.js'
import { span } from '../core/format.js'

const full = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' })
const brief = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
})

/** @type {Record<string, (ms: number) => string>} */
const WORDINGS = {
  left: (ms) => (ms > now() ? span((ms - now()) / 1000) : 'due'),
  ago: (ms) => (now() - ms < 5000 ? 'just now' : `${span((now() - ms) / 1000, 1)} ago`),
  at: (ms) => brief.format(ms),
}

/**
 * @param {'left' | 'ago' | 'at'} wording
 * @param {string} instant
 */
export function time(wording, instant) {
  const ms = Date.parse(instant)
  return h('time', { datetime: instant, title: full.format(ms), 'data-wording': wording }, WORDINGS[wording](ms))
}

function tick() {
  for (const element of document.querySelectorAll('time')) {
    const { wording = 'at' } = element.dataset
    if (wording === 'at' || !element.firstChild) continue
    const text = WORDINGS[wording](Date.parse(element.dateTime))
    if (element.firstChild.nodeValue !== text) element.firstChild.nodeValue = text
  }
}

setInterval(tick, 1000)
