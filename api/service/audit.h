/* Reading the audit trail, which core/call.h writes. */
#pragma once

#include "service/sandbox.h"

struct audit_args {
    const char *sandbox_id; /* NULL: the whole tenant's */
    const char *key_id;
    const char *action;
    struct maybe_int since_ms;
    struct maybe_int order;
    struct page_args page;
};

struct audit_list {
    struct audit_record *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

extern const struct action sandbox_audit_action, tenant_audit_action;

/* Command lines are left out for a caller that could not have run them. */
int audit_list(struct call *call, const struct audit_args *args, struct audit_list *out,
               struct error *err);
