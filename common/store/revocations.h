/* Permissions that have ended for good, each named by a subject that is never used again. */
#pragma once

#include "store/store.h"

#define CHANNEL_REVOKED "revoked" /* carries the subject */

int store_revocation_add(struct store *db, const char *subject, const char *tenant_id,
                         const char *region, struct error *err);
/* Repeats the wake-ups of at least the last day, for a listener that may have missed some. */
int store_revocations_replay(struct store *db, store_woken_fn *woken, void *context,
                             struct error *err);
