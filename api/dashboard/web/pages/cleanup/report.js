// Each sandbox's verdict, before or after a cleanup.
import { h, patch } from '../../core/dom.js'
import { number, sentence } from '../../core/format.js'
import { badge, given, section, soft } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'
import { metadataChips, sandboxLink } from '../sandboxes/cells.js'

/** @import {CleanupReport, Verdict} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */

/** @param {Verdict} verdict */
function ruleOf({ rule, verdict, overdue }) {
  if (overdue) return badge('overdue', 'bad')
  const needsAttention = ['kept', 'unreadable_time', 'forbidden', 'failed'].includes(rule)
  return badge(rule.replaceAll('_', ' '), verdict === 'kill' ? 'info' : needsAttention ? 'warn' : 'plain')
}

/** @param {Verdict} verdict */
function ownerOf({ rule, metadata, createdBy, createdByName }) {
  return rule === 'unowned' ? [soft('Created by '), given(createdByName ?? createdBy)] : metadataChips(metadata)
}

/** @type {Column<Verdict>[]} */
const COLUMNS = [
  { label: 'Sandbox', kind: 'title', cell: sandboxLink },
  { label: 'Rule', kind: 'state', cell: ruleOf },
  { label: 'Reason', kind: 'wide long', cell: ({ reason }) => given(sentence(reason)) },
  { label: 'Owner', kind: 'wide', cell: ownerOf },
]

/**
 * @param {string} title
 * @param {Verdict[]} verdicts
 * @param {string} [lead]
 */
function verdictSection(title, verdicts, lead) {
  if (!verdicts.length) return null
  const card = tableCard()
  const pager = new Pager(draw)
  function draw() {
    const page = pager.slice(verdicts)
    patch(card, table(title, COLUMNS, page.items, ({ sandboxID }) => sandboxID), pager.controls(page, verdicts.length))
  }
  draw()
  return section({ title, lead, action: soft(number(verdicts.length)) }, card)
}

/** @param {CleanupReport} report */
export function doomedIn({ applied, sandboxes }) {
  return sandboxes.filter(({ verdict, killed }) => (applied ? killed : verdict === 'kill'))
}

/** @param {CleanupReport} report */
export function verdictsOf(report) {
  const doomed = new Set(doomedIn(report))
  const spared = report.sandboxes.filter((verdict) => !doomed.has(verdict))
  return h(
    'div',
    { class: 'stack verdicts' },
    verdictSection(report.applied ? 'Killed' : 'Would be killed', [...doomed]),
    verdictSection('Left alone', spared.filter(({ rule }) => rule !== 'unowned')),
    verdictSection('Without an owner', spared.filter(({ rule }) => rule === 'unowned'), 'These have no metadata, so no cleanup touches them.'),
  )
}
