import { pageHeader } from '../../ui/parts.js'
import { appsSection } from './apps.js'
import { keysSection } from './keys.js'

/** @param {import('../../core/router.js').Visit} visit */
export function accessPage({ signal }) {
  return [pageHeader('Access', null), keysSection(signal), appsSection(signal)]
}
