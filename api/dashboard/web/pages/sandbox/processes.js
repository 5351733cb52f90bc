import { get, path } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { bytes, count, number, span } from '../../core/format.js'
import { mayUse } from '../../core/session.js'
import { empty, given, lacksScope, soft } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'

/** @import {Process, Processes, Sandbox} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */
/** @import {Tab} from './page.js' */

/** CPU time is counted in hundredths of a second, so a shorter span would say little. */
const MIN_SPAN_MS = 1000

/** @param {Sandbox} sandbox */
export function isAnswering({ state, unreachableSince }) {
  return state === 'running' && !unreachableSince
}

/**
 * @param {Sandbox} sandbox
 * @returns {Promise<Processes>}
 */
export function listProcesses({ sandboxID }) {
  return get(path`/sandboxes/${sandboxID}/processes`)
}

/** Turns the CPU time of successive lists into each process's percentage of one CPU. */
function cpuMeter() {
  /** @type {Map<number, number>} */
  let before = new Map()
  let beforeMs = -Infinity
  /** @type {Map<number, number>} */
  let percents = new Map()

  return (/** @type {Process[]} */ processes) => {
    const spanMs = performance.now() - beforeMs
    if (spanMs < MIN_SPAN_MS) return percents
    percents = new Map()
    for (const { pid, cpuSeconds } of processes) {
      const busyS = cpuSeconds - (before.get(pid) ?? Infinity)
      if (busyS >= 0) percents.set(pid, (100 * 1000 * busyS) / spanMs)
    }
    before = new Map(processes.map(({ pid, cpuSeconds }) => [pid, cpuSeconds]))
    beforeMs = performance.now()
    return percents
  }
}

/** @type {Tab} */
export const processesTab = (refresh) => {
  const pager = new Pager(refresh)
  const measure = cpuMeter()

  return async (sandbox) => {
    if (!mayUse('file.read', sandbox)) return lacksScope('file.read')
    if (!isAnswering(sandbox)) return empty('list', 'No processes to show', 'They can be seen while the sandbox runs.')
    const { processes, omitted } = await listProcesses(sandbox)
    if (!processes.length) return empty('list', 'Nothing is running', 'Commands show up here while they run.')

    const percents = measure(processes)
    const percentOf = (/** @type {number | undefined} */ value) => (value === undefined ? soft('–') : `${number(value)}%`)
    /** @type {Column<Process>[]} */
    const columns = [
      { label: 'Command', kind: 'title long', cell: ({ command }) => h('code', {}, given(command)) },
      { label: 'PID', kind: 'number', cell: ({ pid }) => pid },
      { label: 'User', cell: ({ user }) => given(user) },
      { label: 'State', cell: ({ state }) => state },
      { label: 'CPU', kind: 'number', cell: ({ pid }) => percentOf(percents.get(pid)) },
      { label: 'CPU time', kind: 'number', cell: ({ cpuSeconds }) => span(cpuSeconds) },
      { label: 'Memory', kind: 'number', cell: ({ memUsed }) => bytes(memUsed) },
    ]
    const page = pager.slice(processes)
    return [
      tableCard(table('Processes', columns, page.items, ({ pid }) => pid), pager.controls(page, processes.length)),
      omitted > 0 && h('p', { class: 'soft' }, `The list leaves out ${count(omitted, 'process')}.`),
    ]
  }
}
