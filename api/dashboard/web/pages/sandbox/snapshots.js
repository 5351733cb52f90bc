import { path, send } from '../../core/api.js'
import { h } from '../../core/dom.js'
import { bytes } from '../../core/format.js'
import { mayUse } from '../../core/session.js'
import { ask } from '../../ui/dialogs.js'
import { field, input } from '../../ui/forms.js'
import { button, empty, given, section } from '../../ui/parts.js'
import { Pager, table, tableCard } from '../../ui/table.js'
import { time } from '../../ui/time.js'

/** @import {Sandbox, Snapshot} from '../../core/types.js' */
/** @import {Column} from '../../ui/table.js' */
/** @import {Tab} from './page.js' */

/**
 * @param {Sandbox} sandbox
 * @param {() => unknown} done
 */
function askToSave({ sandboxID }, done) {
  const name = input({ placeholder: 'before-upgrade' })
  ask({
    title: 'Take a snapshot',
    fields: field('Name', name, 'Optional. New sandboxes can start from it, as from a template.'),
    verb: 'Take snapshot',
    act: () => send('POST', path`/sandboxes/${sandboxID}/snapshots`, { name: name.value.trim() || null }),
    success: 'The snapshot was saved.',
    done,
  })
}

/**
 * @param {Sandbox} sandbox
 * @param {Snapshot} snapshot
 * @param {() => unknown} done
 */
function askToRollBack({ sandboxID }, { snapshotID }, done) {
  ask({
    title: ['Roll back to ', given(snapshotID), '?'],
    text: 'All that has changed in the sandbox since then is lost.',
    verb: 'Roll back',
    destroys: true,
    act: () => send('POST', path`/sandboxes/${sandboxID}/rollback`, { snapshotID }),
    success: 'The sandbox was rolled back.',
    done,
  })
}

/**
 * @param {Snapshot} snapshot
 * @param {() => unknown} done
 */
function askToDelete({ snapshotID }, done) {
  ask({
    title: ['Delete ', given(snapshotID), '?'],
    text: 'Nothing can start from it any more.',
    verb: 'Delete',
    destroys: true,
    act: () => send('DELETE', path`/templates/${snapshotID}`),
    success: 'The snapshot was deleted.',
    done,
  })
}

/** @type {Tab} */
export const snapshotsTab = (refresh) => {
  const pager = new Pager(refresh)

  return async (sandbox) => {
    const page = await pager.load('/snapshots', { sandboxID: sandbox.sandboxID })
    const isLive = sandbox.state !== 'ended'
    const maySave = mayUse('template.write', sandbox)
    const controls = (/** @type {Snapshot} */ snapshot) => [
      isLive && mayUse('sandbox.write', sandbox) && button('Roll back', () => askToRollBack(sandbox, snapshot, refresh), { kind: 'small' }),
      maySave && button('Delete', () => askToDelete(snapshot, refresh), { kind: 'small danger' }),
    ]
    /** @type {Column<Snapshot>[]} */
    const columns = [
      { label: 'Snapshot', kind: 'title long', cell: ({ snapshotID }) => h('strong', {}, given(snapshotID)) },
      { label: 'Holds', cell: ({ memory }) => (memory ? 'Memory and disk' : 'Disk') },
      { label: 'Size', kind: 'number', cell: ({ sizeBytes }) => bytes(sizeBytes) },
      { label: 'Taken', cell: ({ createdAt }) => time('ago', createdAt) },
      { label: 'Actions', kind: 'controls', cell: controls },
    ]
    const take = button('Take a snapshot', () => askToSave(sandbox, refresh), { icon: 'plus', kind: 'small' })
    return section(
      { title: 'Snapshots', action: isLive && maySave && take },
      page.items.length
        ? tableCard(table('Snapshots', columns, page.items, ({ snapshotID }) => snapshotID), pager.controls(page))
        : empty('camera', 'No snapshots', 'A snapshot saves the sandbox as it is, to roll back to or to start others from.'),
    )
  }
}
