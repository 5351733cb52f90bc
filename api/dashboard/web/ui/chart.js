// One quantity over time. Pointing, or the arrow keys, read a single sample.
import { h, patch, svg } from '../core/dom.js'
import { soft } from './parts.js'

/** @typedef {{ms: number, value: number}} Point */

const WIDTH = 1000
const HEIGHT = 100
/** A silence this many times the usual one is a pause, which the line does not cross. */
const GAP_FACTOR = 5
const MIN_GAP_MS = 90_000

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' })

/** @param {Point[]} points */
function unbrokenRuns(points) {
  const steps = points.slice(1).map(({ ms }, i) => ms - points[i].ms)
  const usual = [...steps].sort((a, b) => a - b)[steps.length >> 1] ?? 0
  const runs = [[points[0]]]
  for (const [i, step] of steps.entries()) {
    if (step > Math.max(GAP_FACTOR * usual, MIN_GAP_MS)) runs.push([])
    runs[runs.length - 1].push(points[i + 1])
  }
  return runs
}

/**
 * The least of limit, limit/2, limit/4… that holds the peak, so that small values still show a shape.
 * @param {number} peak
 * @param {number} limit
 */
function ceilingFor(peak, limit) {
  let ceiling = Math.max(limit, peak, 1)
  while (ceiling / 2 >= 1.1 * peak && ceiling > limit / 16) ceiling /= 2
  return ceiling
}

/**
 * @param {object} series
 * @param {string} series.label
 * @param {Point[]} series.points At least one, oldest first.
 * @param {number} series.limit
 * @param {string} series.limitText
 * @param {(value: number) => string} series.format
 */
export function chart({ label, points, limit, limitText, format }) {
  const first = points[0]
  const last = points[points.length - 1]
  const peak = Math.max(...points.map(({ value }) => value))
  const ceiling = ceilingFor(peak, limit)
  const x = (/** @type {Point} */ { ms }) => (last.ms > first.ms ? (WIDTH * (ms - first.ms)) / (last.ms - first.ms) : WIDTH)
  const y = (/** @type {Point} */ { value }) => HEIGHT * (1 - value / ceiling)

  const shapes = unbrokenRuns(points).flatMap((run) => {
    const line = `M${run.map((point) => `${x(point).toFixed(1)} ${y(point).toFixed(1)}`).join('L')}`
    return [svg('path', { class: 'area', d: `${line}V${HEIGHT}H${x(run[0])}z` }), svg('path', { class: 'line', d: `${line}h0` })]
  })

  /** @param {Point} [point] The one being read. */
  function content(point) {
    const reading = [h('strong', {}, format((point ?? last).value)), soft(point ? `at ${clock.format(point.ms)}` : `of ${limitText}`)]
    const plot = svg(
      'svg',
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      svg('path', { class: 'grid', d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join('') }),
      shapes.map((shape) => shape.cloneNode()),
      point && svg('path', { class: 'cursor', d: `M${x(point)} 0V${HEIGHT}` }),
    )
    return [
      h('figcaption', {}, h('span', {}, label), h('span', { class: 'reading' }, reading)),
      h('small', {}, format(ceiling)),
      plot,
      h('small', {}, h('span', {}, clock.format(first.ms)), h('span', {}, clock.format(last.ms))),
    ]
  }

  /**
   * @param {Event & {currentTarget: HTMLElement}} event
   * @param {Point} [point]
   */
  function read({ currentTarget: figure }, point) {
    figure.dataset.index = String(point ? points.indexOf(point) : points.length)
    patch(figure, content(point))
  }

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function onpointermove(event) {
    const { left, width } = (event.currentTarget.querySelector('svg') ?? event.currentTarget).getBoundingClientRect()
    const distance = (/** @type {Point} */ point) => Math.abs(x(point) - (WIDTH * (event.clientX - left)) / width)
    read(event, points.reduce((best, point) => (distance(point) < distance(best) ? point : best)))
  }

  /** @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key]
    if (step) read(event, points[Math.max(Number(event.currentTarget.dataset.index ?? points.length) + step, 0)])
  }

  const summary = `${label}: ${format(last.value)} of ${limitText}, at most ${format(peak)}`
  const attributes = { class: 'card chart', tabindex: 0, 'aria-label': summary }
  return h('figure', { ...attributes, onpointermove, onkeydown, onpointerleave: read, onblur: read }, content())
}
