/* Who did what. A row is written before the deed, and completed after it. */
#pragma once

#include "store/store.h"

struct audit_entry {
    const char *tenant_id;
    const char *region;
    const char *key_id; /* NULL for a sandbox's own token */
    const char *request_id;
    const char *action;
    const char *sandbox_id; /* or NULL */
    const char *subject;
};

struct audit_mark {
    int64_t id, at_us;
};

int store_audit_begin(struct store *db, const struct audit_entry *entry, struct audit_mark *out,
                      struct error *err);
/* Does not wait for the disk. */
int store_audit_finish(struct store *db, struct audit_mark mark, const char *outcome,
                       int64_t duration_ms, struct error *err);
