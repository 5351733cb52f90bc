/*
 * Keeping a tenant within its quotas. Checks lock the tenant until the transaction ends, so
 * concurrent requests take turns. A tenant without quotas is never locked. Refusals are ERR_LIMIT.
 */
#pragma once

#include "core/call.h"
#include "store/operations.h"
#include "store/tenants.h"

/* store_operation_add, unless the operation would take the tenant past a quota. */
int quota_add_operation(struct call *call, struct store *db, const struct intent *intent,
                        int64_t *id, struct error *err);
/* For after a snapshot was named, as only then is its size known. The tenant must be locked. */
int quota_check_snapshots(struct call *call, struct store *db, const struct tenant *tenant,
                          struct error *err);

/* ERR_INVALID if the caller asks for a longer timeout than it may, or with 0 for none. */
int quota_check_timeout(const struct caller *caller, struct maybe_int asked_s, struct error *err);
/* What was asked, or else as much of the usual timeout as the caller may have. */
int64_t quota_timeout(const struct caller *caller, struct maybe_int asked_s, int64_t usual_s);
