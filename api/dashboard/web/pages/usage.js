// What each owner has used, and how the tenant stands against its quotas.
import { get, now } from '../core/api.js'
import { h, patch } from '../core/dom.js'
import { bytes, mebibytes, number } from '../core/format.js'
import { href, record } from '../core/router.js'
import { options, segments } from '../ui/forms.js'
import { live } from '../ui/live.js'
import { bar, empty, facts, given, meter, pageHeader, section, soft, tiles } from '../ui/parts.js'
import { Pager, table, tableCard } from '../ui/table.js'
import { isOwnerKey } from './sandboxes/cells.js'
import { EVERY_STATE, knownKeys, narrowed } from './sandboxes/filter.js'

/** @import {Visit} from '../core/router.js' */
/** @import {Tenant, UsageGroup} from '../core/types.js' */
/** @import {Choices} from '../ui/forms.js' */
/** @import {Column} from '../ui/table.js' */
/** @typedef {'sandboxes' | 'runningSeconds' | 'vcpuSeconds' | 'gibSeconds' | 'gpuSeconds'} Measure */

const REFRESH_MS = 30_000
const DAY_MS = 86_400_000

/** @type {Choices} */
const PERIODS = [
  ['1', '24 hours'],
  ['7', '7 days'],
  ['30', '30 days'],
  ['90', '90 days'],
]

/** @type {[Measure, string][]} */
const MEASURES = [
  ['vcpuSeconds', 'vCPU-hours'],
  ['gibSeconds', 'GiB-hours'],
  ['gpuSeconds', 'GPU-hours'],
  ['runningSeconds', 'Running hours'],
  ['sandboxes', 'Sandboxes'],
]

/** @type {[string, string, (amount: number) => string][]} */
const QUOTAS = [
  ['running', 'Running sandboxes', number],
  ['paused', 'Paused sandboxes', number],
  ['cpuCount', 'vCPUs', number],
  ['memoryMB', 'Memory', mebibytes],
  ['gpuCount', 'GPUs', number],
  ['snapshotBytes', 'Snapshots', bytes],
]

/**
 * @param {Measure} measure
 * @param {number} [amount]
 */
function amountText(measure, amount = 0) {
  if (measure === 'sandboxes') return number(amount)
  const hours = amount / 3600
  return hours > 0 && hours < 0.01 ? '< 0.01' : number(hours, hours < 10 ? 2 : hours < 1000 ? 1 : 0)
}

/**
 * @param {string} by A metadata key; empty for the API key.
 * @param {UsageGroup} group
 */
function ownerLink(by, { keyID = '', keyName, value = null }) {
  const filter = by ? narrowed(new URLSearchParams(), by, value) : { creator: keyID }
  const name = by ? value : (keyName ?? keyID)
  return h('a', { class: 'name', href: href(['sandboxes'], filter) }, name ? given(name) : soft(name === null ? 'No ' : 'Empty ', given(by)))
}

/**
 * @param {string} by
 * @param {UsageGroup[]} groups
 * @param {Pager} pager
 */
function report(by, groups, pager) {
  if (!groups.length) return empty('bars', 'No usage in this period', 'A sandbox counts with its whole size while it runs.')
  const sum = (/** @type {Measure} */ measure) => groups.reduce((total, group) => total + (group[measure] ?? 0), 0)
  const measures = MEASURES.filter(([measure]) => measure !== 'gpuSeconds' || sum(measure))
  const whole = sum('vcpuSeconds') || 1

  /** @type {Column<UsageGroup>[]} */
  const columns = [
    { label: by ? 'Owner' : 'API key', kind: 'title long', cell: (group) => ownerLink(by, group) },
    {
      label: 'Share of vCPU time',
      kind: 'wide share',
      cell: ({ vcpuSeconds }) => h('div', {}, bar(vcpuSeconds / whole), soft(`${number((100 * vcpuSeconds) / whole)}%`)),
    },
  ]
  for (const [measure, label] of measures) columns.push({ label, kind: 'number', cell: (group) => amountText(measure, group[measure]) })
  const page = pager.slice(groups)
  return [
    tiles(measures.map(([measure, label]) => [label, amountText(measure, sum(measure))])),
    tableCard(table('Usage', columns, page.items, (group) => JSON.stringify(group.keyID ?? group.value)), pager.controls(page, groups.length)),
  ]
}

/** @param {Tenant} tenant */
function quotasOf({ quotas, used }) {
  const rows = QUOTAS.filter(([name]) => name in used && (name !== 'gpuCount' || used[name] || quotas[name] !== null))
  return section(
    { title: 'Quotas', lead: 'What the whole tenant holds now.' },
    facts(
      rows.map(([name, label, format]) => {
        const limit = quotas[name]
        return [label, limit === null ? [format(used[name]), soft(', no limit')] : meter(used[name], limit, format)]
      }),
    ),
  )
}

/** @param {Visit} visit */
export function usagePage({ signal, query }) {
  const pager = new Pager(() => view.refresh())
  const periods = h('div')
  /** @type {HTMLSelectElement} */
  const grouping = h('select', { 'aria-label': 'Group by', onchange: () => set('by', grouping.value) })
  /** @type {string[] | undefined} */
  let keys

  /**
   * @param {string} name
   * @param {string} value
   */
  function set(name, value) {
    query.set(name, value)
    record(href(['usage'], query))
    pager.rewind()
    view.refresh()
  }

  async function load() {
    const days = PERIODS.find(([value]) => value === query.get('days'))?.[0] ?? '30'
    patch(periods, segments('Period', PERIODS, days, (value) => set('days', value)))
    keys ??= await knownKeys(EVERY_STATE)
    const by = query.get('by') ?? keys.find(isOwnerKey) ?? ''
    /** @type {Choices} */
    const groupings = [...new Set([...keys, by])].filter(Boolean).sort().map((key) => [key, `By ${key}`])
    patch(grouping, options([['', 'By API key'], ...groupings], by))

    const since = new Date(now() - DAY_MS * Number(days)).toISOString()
    /** @type {[{groups: UsageGroup[]}, Tenant]} */
    const [{ groups }, tenant] = await Promise.all([get('/usage', { byMetadata: by, since }), get('/tenant')])
    return { by, groups, tenant }
  }

  /** @type {import('../ui/live.js').Live} */
  const view = live(signal, {
    load,
    draw: ({ by, groups, tenant }) => [report(by, groups, pager), quotasOf(tenant)],
    everyMs: () => REFRESH_MS,
  })
  return [pageHeader('Usage', null), h('div', { class: 'toolbar' }, periods, grouping), view.element]
}
