/* Calls under way that another request may cancel. */
#pragma once

#include "store/store.h"

struct pending_call_row {
    const char *request_id;
    const char *tenant_id;
    const char *region;
    struct bytes handle;
    int64_t age_ms;
};

/* Adds the row or extends its lease, and drops those whose lease is over. */
int store_pending_call_renew(struct store *db, const struct pending_call_row *call,
                             int64_t lease_ms, struct error *err);
int store_pending_call_delete(struct store *db, const char *request_id, struct error *err);
/* The one call with that handle that began before `like` did. NULL for none or several. */
int store_pending_call_match(struct store *db, const struct pending_call_row *like,
                             struct arena *arena, const char **request_id, struct error *err);
