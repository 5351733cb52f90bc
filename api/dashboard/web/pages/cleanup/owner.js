// The metadata that says whose sandboxes a cleanup is about.
import { h } from '../../core/dom.js'
import { field, suggestingInput } from '../../ui/forms.js'
import { button, iconButton } from '../../ui/parts.js'
import { knownKeys, knownValues } from '../sandboxes/filter.js'

/**
 * One row of inputs for each pair, and always at least one.
 * @param {[key: string, value: string][]} initial
 * @param {() => unknown} [onRemove]
 */
export function ownerEditor(initial, onRemove) {
  const rows = h('div', { class: 'stack' })

  /** @param {string[]} pair */
  function addRow([keyText, valueText]) {
    const key = suggestingInput({ required: true, value: keyText, placeholder: 'owner_lane' }, knownKeys)
    const value = suggestingInput({ required: true, value: valueText }, () => knownValues(key.control.value))
    const remove = () => {
      row.remove()
      more.focus()
      onRemove?.()
    }
    const isFirst = !rows.firstChild
    const row = h(
      'div',
      { class: 'pair' },
      field(isFirst ? 'Owner key' : 'And key', key.nodes),
      field('Value', value.nodes),
      !isFirst && iconButton('close', 'Remove this condition', remove),
    )
    rows.append(row)
    return key.control
  }

  /** A key given twice would keep only its last value, and so match what the first one excludes. */
  function read() {
    const pairs = [...rows.children].map((row) => [...row.querySelectorAll('input')].map(({ value }) => value))
    const repeated = pairs.find(([key], index) => pairs.findIndex(([other]) => other === key) !== index)
    if (repeated) throw new Error(`the key '${repeated[0]}' is given twice`)
    return /** @type {Record<string, string>} */ (Object.fromEntries(pairs))
  }

  const more = button('Add a condition', () => addRow([]).focus(), { icon: 'plus', kind: 'small bare' })
  for (const pair of initial.length ? initial : [[]]) addRow(pair)
  return { element: h('div', { class: 'owner' }, rows, more), read }
}
