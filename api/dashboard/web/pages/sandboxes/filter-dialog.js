// Asks for one more condition.
import { h } from '../../core/dom.js'
import { ask } from '../../ui/dialogs.js'
import { field, options, suggestingInput } from '../../ui/forms.js'
import { PROPERTIES, knownKeys, knownValues, narrowed } from './filter.js'

/** @import {Choices} from '../../ui/forms.js' */

/** @type {Choices} */
const KINDS = [
  ['equals', 'Metadata key has a value'],
  ['has', 'Metadata key is present'],
  ['lacks', 'Metadata key is absent'],
  ...PROPERTIES,
]

/**
 * @param {URLSearchParams} filter
 * @param {(filter: URLSearchParams) => void} done
 */
export function askForCondition(filter, done) {
  const state = filter.get('state') ?? undefined
  const kind = h('select', { onchange: showFields }, options(KINDS))
  const key = suggestingInput({ required: true }, () => knownKeys(state))
  const value = suggestingInput({}, async () => (kind.value === 'equals' ? knownValues(key.control.value, state) : []))
  const fields = h('div', { class: 'stack' })

  function showFields() {
    const isProperty = PROPERTIES.has(kind.value)
    value.control.required = isProperty
    fields.replaceChildren(
      ...(isProperty ? [] : [field('Key', key.nodes)]),
      ...(isProperty || kind.value === 'equals' ? [field('Value', value.nodes, kind.value === 'creator' && "A key's name or id.")] : []),
    )
  }

  async function act() {
    if (kind.value === 'equals') return narrowed(filter, key.control.value, value.control.value)
    const copy = new URLSearchParams(filter)
    if (PROPERTIES.has(kind.value)) copy.set(kind.value, value.control.value)
    else copy.append(kind.value, key.control.value)
    return copy
  }

  showFields()
  ask({ title: 'Add a filter', fields: [field('Condition', kind), fields], verb: 'Apply', act, done })
}
