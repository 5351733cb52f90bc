// Numbers, sizes and spans of time, as people read them.

const MIB = 2 ** 20

/**
 * @param {number} value
 * @param {number} [digits] The most after the point.
 */
export function number(value, digits = 0) {
  return value.toLocaleString('en', { maximumFractionDigits: digits })
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? '' : /[sx]$/.test(noun) ? 'es' : 's'}`
}

/** @param {number} size */
export function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']
  const step = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1)
  const value = size / 1024 ** step
  return `${number(value, value < 100 ? 1 : 0)} ${units[step]}`
}

/** @param {number} size In MiB. */
export function mebibytes(size) {
  return bytes(size * MIB)
}

/** @type {[string, number][]} */
const UNITS = [['d', 86_400], ['h', 3600], ['m', 60], ['s', 1]]

/**
 * Its largest units, as in "2h 5m".
 * @param {number} seconds
 * @param {number} [unitCount]
 */
export function span(seconds, unitCount = 2) {
  let rest = Math.floor(seconds)
  const first = UNITS.findIndex(([, size]) => rest >= size)
  if (first < 0) return '0s'
  const parts = UNITS.slice(first, first + unitCount).map(([unit, size]) => {
    const amount = Math.floor(rest / size)
    rest %= size
    return amount ? amount + unit : ''
  })
  return parts.join(' ').trim()
}

/** @param {string} message One of the API's, which start in lower case and have no full stop. */
export function sentence(message) {
  const beginsWithName = /^\S*[_./]\w/.test(message)
  return (beginsWithName ? message : message.charAt(0).toUpperCase() + message.slice(1)) + (/[.!?]$/.test(message) ? '' : '.')
}

/** @param {unknown} error */
export function explain(error) {
  return sentence(error instanceof Error ? error.message : String(error))
}
