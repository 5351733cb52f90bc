/* Tenants: a tenant's own settings, and the operator's view of them all. */
#pragma once

#include "core/call.h"
#include "service/paging.h"
#include "store/tenants.h"

/* The row of a field table with which an operator acts for another tenant. */
#define TENANT_FIELD(args_type)                                                                    \
    {                                                                                              \
        "tenant", FIELD_TEXT, offsetof(args_type, tenant),                                         \
            "Another tenant's name or id. It needs the scope fleet."                               \
    }

/* As REST spells them, by enum quota. */
extern const struct field quota_fields[];

struct tenant_args {
    const char *tenant; /* NULL: the caller's own */
    struct maybe_bool audits_commands;
    struct maybe_int quotas[QUOTA_COUNT];
};

struct tenant_report {
    struct tenant tenant;
    struct amounts holdings;
};

struct tenant_list {
    struct tenant *items;
    size_t count;
    const char *next_token; /* NULL on the last page */
};

extern const struct action own_tenant_get_action, own_tenant_update_action;
extern const struct action tenant_create_action, tenant_get_action, tenant_update_action;
extern const struct action tenant_delete_action, tenant_list_action;

/* The id of the tenant that a TENANT_FIELD names, by default the caller's. NULL on failure. */
const char *tenant_choose(struct call *call, const char *id_or_name, struct error *err);

/* It has no key yet. */
int tenant_create(struct call *call, const struct tenant_args *args, struct tenant_report *out,
                  struct error *err);
int tenant_get(struct call *call, const struct tenant_args *args, struct tenant_report *out,
               struct error *err);
/* Changes what is set. A lowered quota ends nothing that exists. */
int tenant_update(struct call *call, const struct tenant_args *args, struct tenant_report *out,
                  struct error *err);
/* Revokes its keys and deletes its snapshots. Its trail and usage stay, and so its name is kept. */
int tenant_delete(struct call *call, const struct tenant_args *args, struct error *err);
int tenant_list(struct call *call, const struct page_args *args, struct tenant_list *out,
                struct error *err);
