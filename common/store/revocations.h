/*
 * Permissions that have ended for good, each named by a subject that is never used again. A
 * sandbox's id is the subject for all access to it.
 */
#pragma once

#include "store/store.h"

#define CHANNEL_REVOKED "revoked" /* carries the subject, or "" for one that lies ahead */
#define REVOCATION_MEMORY_MS (24 * 3600 * 1000)

int store_revocation_add(struct store *db, const char *subject, const char *tenant_id,
                         const char *region, struct error *err);
/*
 * Repeats the wake-ups of the last `past_ms`, for a listener that may have missed some, and says
 * how soon the next revocation falls due: nothing else announces that. A day is the most.
 */
int store_revocations_replay(struct store *db, int64_t past_ms, store_woken_fn *woken,
                             void *context, int64_t *next_ms, struct error *err);
