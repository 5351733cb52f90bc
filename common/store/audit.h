/* Who did what. A row is written before the deed, and completed after it. */
#pragma once

#include "store/page.h"
#include "store/store.h"

struct audit_entry {
    const char *tenant_id;
    const char *region;
    const char *key_id; /* these two are NULL where no credential was needed */
    const char *via;
    const char *request_id;
    const char *action;
    const char *sandbox_id; /* or NULL */
    const char *subject;
    const char *command; /* or NULL; dropped unless the tenant has opted in */
    bool is_done;        /* the deed commits with the row, which so needs no store_audit_finish */
};

struct audit_mark {
    int64_t id, at_us;
};

int store_audit_begin(struct store *db, const struct audit_entry *entry, struct audit_mark *out,
                      struct error *err);
/* Does not wait for the disk. Returns 1, or 0 if the row was rolled back, or -1. */
int store_audit_finish(struct store *db, struct audit_mark mark, const char *outcome,
                       int64_t duration_ms, struct error *err);

struct audit_record {
    struct audit_mark mark;
    struct audit_entry entry; /* without tenant or region */
    const char *key_name;
    const char *outcome; /* NULL while it is under way, or if its API died */
    int64_t duration_ms;
};

struct audit_filter {
    const char *tenant_id;
    const char *sandbox_id; /* these three may be NULL */
    const char *key_id;
    const char *action; /* whole, or up to its dot */
    int64_t since_ms;
};

int store_audit_list(struct store *db, const struct audit_filter *filter, const struct page *page,
                     struct arena *arena, struct audit_record **out, size_t *count,
                     struct error *err);
