// The API's replies, as far as the dashboard reads them. Times are RFC 3339 text.

/**
 * @typedef {object} Caller
 * @property {string} keyID
 * @property {string} name
 * @property {string} tenant
 * @property {string[]} scopes
 * @property {boolean} ownOnly
 */

/**
 * @typedef {object} Sandbox
 * @property {string} sandboxID
 * @property {string} [name]
 * @property {'running' | 'paused' | 'ended'} state
 * @property {string} templateID
 * @property {string} [alias]
 * @property {string} runtime
 * @property {string} type
 * @property {number} cpuCount
 * @property {number} memoryMB
 * @property {number} diskSizeMB
 * @property {number} [gpuCount]
 * @property {Record<string, string>} metadata
 * @property {string} region
 * @property {string} clientID The id of its node.
 * @property {string} createdBy
 * @property {string} startedAt
 * @property {string} endAt Its deadline while it runs; else when it was paused or ended.
 * @property {string | null} expiresAt When a paused one is deleted.
 * @property {'full' | 'filesystem'} [pauseMode]
 * @property {boolean} [kept]
 * @property {boolean} [overdue]
 * @property {string} [recoveredAt]
 * @property {string} [unreachableSince]
 * @property {string} [endReason]
 * @property {string} [killedBy]
 * @property {string} [detail]
 * @property {{onTimeout: string, idleTimeoutSeconds: number, onIdle: string, autoResume: boolean}} [lifecycle]
 */

/** @typedef {Record<'sandboxes' | 'running' | 'paused' | 'ended' | 'kept' | 'cpuCount' | 'memoryMB', number>} Tally */
/** @typedef {Tally & {value: string | null}} Group */
/** @typedef {{total: Tally, groups: Group[], groupCount: number, metadataKeys: string[]}} Summary */

/** @typedef {{timestamp: string} & Record<'cpuUsedPct' | 'memUsed' | 'memTotal' | 'diskUsed' | 'diskTotal', number>} Sample */
/** @typedef {{pid: number, user: string, command: string, state: string, cpuSeconds: number, memUsed: number}} Process */
/** @typedef {{processes: Process[], omitted: number, listeningPorts: number[]}} Processes */
/** @typedef {{port: number, access: string, url?: string, localUrl?: string}} Exposure */
/** @typedef {{snapshotID: string, createdAt: string, memory: boolean, sizeBytes: number}} Snapshot */
/** @typedef {{timestamp: string, level: string, message: string, fields: {logger: string}}} LogLine */

/**
 * @typedef {object} AuditRecord
 * @property {string} timestamp
 * @property {string} action
 * @property {string} [keyID]
 * @property {string} [keyName]
 * @property {string} [via]
 * @property {string} [subject]
 * @property {string} [command]
 * @property {string | null} outcome
 * @property {number | null} durationMs
 */

/**
 * @typedef {object} Verdict
 * @property {string} sandboxID
 * @property {string} [name]
 * @property {Record<string, string>} metadata
 * @property {string} createdBy
 * @property {string} [createdByName]
 * @property {'kill' | 'leave'} verdict
 * @property {string} rule
 * @property {string} reason
 * @property {boolean} overdue
 * @property {boolean} killed
 */

/** @typedef {{applied: boolean, sandboxes: Verdict[]}} CleanupReport */

/**
 * @typedef {object} Policy
 * @property {string} name
 * @property {Record<string, string>} metadata
 * @property {number} everySeconds
 * @property {boolean} active
 * @property {{at: string, killed: number, left: number, overdue: number} | null} lastRun
 */

/**
 * @typedef {{keyID?: string, keyName?: string, value?: string | null}
 *   & Record<'sandboxes' | 'runningSeconds' | 'vcpuSeconds' | 'gibSeconds', number>
 *   & {gpuSeconds?: number}} UsageGroup
 */
/** @typedef {{quotas: Record<string, number | null>, used: Record<string, number>}} Tenant */

/**
 * @typedef {object} Key
 * @property {string} keyID
 * @property {string} name
 * @property {string} [key] The secret, only when it is new.
 * @property {string} hint
 * @property {string} state
 * @property {string} [preset]
 * @property {string[]} scopes
 * @property {boolean} ownOnly
 * @property {string} [sandboxName]
 * @property {string} createdAt
 * @property {string | null} expiresAt
 */

/** @typedef {Record<'appID' | 'name' | 'redirectsTo' | 'keyID' | 'scope' | 'connectedAt' | 'refreshedAt', string>} App */

/** @typedef {{sandboxID: string, tenant: string, state: string, memoryMB: number, cannotMove?: string}} Resident */

/**
 * @typedef {object} Host A node; the DOM has that name.
 * @property {string} nodeID
 * @property {string} name
 * @property {string} region
 * @property {'active' | 'cordoned' | 'draining' | 'drained'} state
 * @property {string} health
 * @property {string} [problem]
 * @property {string} software
 * @property {string} address
 * @property {string[]} runtimes
 * @property {string[]} templates
 * @property {number} cpuCount
 * @property {number} memoryMB
 * @property {number} gpuCount
 * @property {{cpuCount: number, memoryMB: number, gpuCount: number}} reserved
 * @property {number} running
 * @property {number} paused
 * @property {number} unmovable
 * @property {string} joinedAt
 * @property {string} [seenAt]
 * @property {string} [silentSince]
 * @property {string} [drainStartedAt]
 */

/** @typedef {Host & {sandboxes: Resident[], quarantinedSandboxes: {sandboxID: string, state: string}[]}} HostDetail */

export {}
