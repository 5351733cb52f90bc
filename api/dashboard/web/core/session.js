// Who is signed in, what they may do, and the names of ids that they are allowed to look up.
import { get, storeKey } from './api.js'

/** @import {Caller, Host, Key, Sandbox} from './types.js' */

/** @type {Caller} */
export let caller

/** @type {Map<string, string>} */
let names = new Map()

/** @param {string} scope */
export function may(scope) {
  return caller.scopes.includes(scope)
}

/**
 * @param {string} scope
 * @param {Sandbox} sandbox
 */
export function mayUse(scope, sandbox) {
  return may(scope) && (!caller.ownOnly || sandbox.createdBy === caller.keyID)
}

/** @param {string} id Of a key or a node. It stands for itself if the name is not known. */
export function nameOf(id) {
  return names.get(id) ?? id
}

/** Names are a courtesy, so pages work without them. */
async function learnNames() {
  /** @type {[Key[], Host[]]} */
  const [keys, nodes] = await Promise.all([
    may('admin') ? get('/keys').catch(() => []) : [],
    may('fleet') ? get('/nodes').catch(() => []) : [],
  ])
  names = new Map([[caller.keyID, caller.name]])
  for (const key of keys) names.set(key.keyID, key.name)
  for (const node of nodes) names.set(node.nodeID, node.name)
}

/**
 * @param {string} key
 * @param {boolean} [isLasting]
 */
export async function signIn(key, isLasting) {
  caller = await get('/whoami', {}, key)
  if (isLasting !== undefined) storeKey(key, isLasting)
  await learnNames()
}
