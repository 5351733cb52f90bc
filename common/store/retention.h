/* Forgetting what is old. */
#pragma once

#include "store/store.h"

/* How long a finished operation is kept. One without an idempotency key goes with the history. */
#define OPERATION_RETENTION_MS (24 * 3600 * 1000)

/* Deletes old revocations, and a bounded batch of old operations and ended sandboxes. */
int store_forget_old(struct store *db, const char *region, int64_t history_ms, struct error *err);
/* Keeps the audit trail and usage of all regions partitioned by week, and as old as this at most.
 */
int store_forget_records(struct store *db, int64_t audit_ms, int64_t usage_ms, struct error *err);
