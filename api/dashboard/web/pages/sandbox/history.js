// A sandbox's log and audit trail, newest first. Both outlive it.
import { get, path } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { number, span } from '../../core/format.js'
import { badge, empty, given, soft, status, twoLines } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'

/** @import {AuditRecord, LogLine} from '../../core/types.js' */
/** @import {Tone} from '../../ui/parts.js' */
/** @import {Column} from '../../ui/table.js' */
/** @import {Tab} from './page.js' */

const MAX_LINES = 1000

/** @type {Record<string, Tone>} */
const LEVEL_TONES = { warn: 'warn', error: 'bad' }

/** @type {Column<LogLine>[]} */
const LOG_COLUMNS = [
  { label: 'Time', kind: 'title snug soft', cell: ({ timestamp }) => time('at', timestamp) },
  { label: 'Level', kind: 'state snug', cell: ({ level }) => badge(level, LEVEL_TONES[level]) },
  { label: 'Message', kind: 'wide long', cell: ({ message }) => h('code', {}, given(message)) },
]

/** @type {Tab} */
export const logsTab = (refresh) => {
  const pager = new Pager(refresh)

  return async ({ sandboxID }) => {
    /** @type {{logs: LogLine[]}} */
    const { logs } = await get(path`/v2/sandboxes/${sandboxID}/logs`, { direction: 'backward', limit: MAX_LINES })
    if (!logs.length) return empty('list', 'The log is empty', 'It gets changes of state, commands, limits and refused connections.')
    const page = pager.slice(logs)
    return [
      tableCard(table('Logs', LOG_COLUMNS, page.items, (line) => line.timestamp), pager.controls(page, logs.length)),
      logs.length === MAX_LINES &&
        h('p', { class: 'soft' }, `These are the newest ${number(MAX_LINES)}. `, h('code', {}, `paddock logs ${sandboxID}`), ' has the rest.'),
    ]
  }
}

/** @param {AuditRecord} record */
function actorOf({ keyName, keyID, via }) {
  const way = via?.startsWith('grant:') ? 'through an app' : via === 'token' && 'by sandbox token'
  return keyID ? twoLines(given(keyName ?? keyID), way) : soft('No key')
}

/** @param {number | null} ms */
function durationOf(ms) {
  return ms === null ? soft('–') : ms < 10_000 ? `${number(ms)} ms` : span(ms / 1000)
}

/** @type {Column<AuditRecord>[]} */
const AUDIT_COLUMNS = [
  { label: 'Time', kind: 'title snug soft', cell: ({ timestamp }) => time('at', timestamp) },
  { label: 'Outcome', kind: 'state snug', cell: ({ outcome }) => (outcome ? status(outcome, outcome === 'ok' ? 'good' : 'bad') : status('open')) },
  { label: 'Action', cell: ({ action }) => action },
  { label: 'By', cell: actorOf },
  { label: 'Subject', kind: 'wide long', cell: ({ command, subject }) => (command || subject) && h('code', {}, given(command || subject || '')) },
  { label: 'Took', kind: 'number minor', cell: ({ durationMs }) => durationOf(durationMs) },
]

/** @type {Tab} */
export const auditTab = (refresh) => {
  const pager = new Pager(refresh)

  return async ({ sandboxID }) => {
    const page = await pager.load(path`/sandboxes/${sandboxID}/audit`, { order: 'desc' })
    if (!page.items.length) return empty('list', 'Nothing is recorded', 'Each command, file call and change gets a row here.')
    return tableCard(table('Audit trail', AUDIT_COLUMNS, page.items, (record) => record.timestamp), pager.controls(page))
  }
}
