#include "service/tenant.h"

#include "base/id.h"
#include "base/text.h"
#include "service/name.h"

#define AT(member) offsetof(struct tenant_args, member)
#define QUOTA_FIELD(quota, type, name, rest_name, help)                                            \
    [quota] = { name, type, AT(quotas[quota]), help, rest_name, UNLIMITED, INT64_C(1) << 53 }

const struct field quota_fields[] = {
    QUOTA_FIELD(QUOTA_RUNNING, FIELD_INT, "running", NULL, "Running sandboxes."),
    QUOTA_FIELD(QUOTA_PAUSED, FIELD_INT, "paused", NULL, "Paused sandboxes."),
    QUOTA_FIELD(QUOTA_CPUS, FIELD_INT, "cpu_count", "cpuCount", "CPUs of all running sandboxes."),
    QUOTA_FIELD(QUOTA_MEMORY_MIB, FIELD_INT, "memory_mb", "memoryMB",
                "MiB of memory that sandboxes hold."),
    QUOTA_FIELD(QUOTA_SNAPSHOT_BYTES, FIELD_INT, "snapshot_bytes", "snapshotBytes",
                "Bytes of all snapshots."),
    QUOTA_FIELD(QUOTA_GPUS, FIELD_INT, "gpu_count", "gpuCount",
                "GPUs of all sandboxes, running or paused."),
    QUOTA_FIELD(QUOTA_TIMEOUT_S, FIELD_SECONDS, "timeout_seconds", "timeoutSeconds",
                "The longest timeout."),
    { 0 },
};

/* clang-format off */
#define NAME_FIELD { "name", FIELD_TEXT, AT(tenant), "The tenant's name.", .required = true }
#define AUDIT_FIELD { "audit_commands", FIELD_BOOL, AT(audits_commands),                           \
                      "Whether the audit trail keeps whole command lines.", "auditCommands" }
/* clang-format on */

static const struct field name_fields[] = { NAME_FIELD, { 0 } };

static const struct field own_fields[] = {
    AUDIT_FIELD,
    { "quotas", FIELD_OBJECT, 0, "These need the scope fleet.", .members = quota_fields },
    { 0 },
};

static const struct field all_fields[] = {
    NAME_FIELD,
    AUDIT_FIELD,
    { "quotas", FIELD_OBJECT, 0, "The most that it may have; -1 lifts a quota.",
      .members = quota_fields },
    { 0 },
};

static const struct field list_fields[] = { PAGE_FIELDS(0), { 0 } };

#define TENANT_ACTION(name, summary, scope, fields)                                                \
    {                                                                                              \
        name, summary, scope, fields, sizeof(struct tenant_args)                                   \
    }

const struct action own_tenant_get_action = TENANT_ACTION(
    "tenant.get", "Describe your tenant, its quotas and what it holds.", SCOPE_SANDBOX_READ, NULL);
const struct action own_tenant_update_action =
    TENANT_ACTION("tenant.update", "Change your tenant's settings.", SCOPE_ADMIN, own_fields);
const struct action tenant_create_action =
    TENANT_ACTION("tenant.create", "Add a tenant.", SCOPE_FLEET, all_fields);
const struct action tenant_get_action =
    TENANT_ACTION("tenant.get", "Describe any tenant.", SCOPE_FLEET, name_fields);
const struct action tenant_update_action =
    TENANT_ACTION("tenant.update", "Change any tenant's quotas.", SCOPE_FLEET, all_fields);
const struct action tenant_delete_action = TENANT_ACTION(
    "tenant.delete", "Delete a tenant with its keys and snapshots.", SCOPE_FLEET, name_fields);
const struct action tenant_list_action = {
    "tenant.list", "List all tenants, newest first.", SCOPE_FLEET,
    list_fields,   sizeof(struct page_args),
};

const char *tenant_choose(struct call *call, const char *id_or_name, struct error *err)
{
    const struct caller *caller = &call->caller;
    if (!id_or_name || text_equal(id_or_name, caller->tenant_name) ||
        text_equal(id_or_name, caller->tenant_id))
        return caller->tenant_id;
    if (!caller_has(caller, SCOPE_FLEET)) {
        error_format(err, ERR_FORBIDDEN, "acting for another tenant needs the scope 'fleet'");
        return NULL;
    }
    struct tenant tenant;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db && store_tenant_find(db, id_or_name, call->arena, &tenant, err) == 0 ? tenant.id
                                                                                   : NULL;
}

static const char *named_by(const struct call *call, const struct tenant_args *args)
{
    return args->tenant ? args->tenant : call->caller.tenant_id;
}

int tenant_get(struct call *call, const struct tenant_args *args, struct tenant_report *out,
               struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_tenant_find(db, named_by(call, args), call->arena, &out->tenant, err) < 0)
        return -1;
    return store_tenant_holdings(db, out->tenant.id, &out->holdings, err);
}

static int apply(const struct caller *caller, const struct tenant_args *args, struct tenant *tenant,
                 struct error *err)
{
    tenant->audits_commands = VALUE_OR(args->audits_commands, tenant->audits_commands);
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        if (args->quotas[quota].set && !caller_has(caller, SCOPE_FLEET))
            return error_set(err, ERR_FORBIDDEN, "changing quotas needs the scope 'fleet'");
        tenant->quotas.of[quota] = VALUE_OR(args->quotas[quota], tenant->quotas.of[quota]);
    }
    if (tenant->quotas.of[QUOTA_TIMEOUT_S] == 0)
        return error_set(err, ERR_INVALID, "quotas.timeoutSeconds cannot be 0; -1 lifts it");
    return 0;
}

/* Ends `db`'s transaction. */
static int commit_changes(struct call *call, struct store *db, const char *id_or_name,
                          const struct tenant_args *args, struct tenant_report *out,
                          struct error *err)
{
    struct tenant *tenant = &out->tenant;
    if (store_tenant_lock(db, id_or_name, call->arena, tenant, err) < 0 ||
        apply(&call->caller, args, tenant, err) < 0 || store_tenant_update(db, tenant, err) < 0 ||
        store_tenant_holdings(db, tenant->id, &out->holdings, err) < 0 ||
        call_audit(call, db, NULL, tenant->name, err) < 0)
        return -1;
    return store_commit(db, err);
}

int tenant_create(struct call *call, const struct tenant_args *args, struct tenant_report *out,
                  struct error *err)
{
    if (name_check_label("name", args->tenant, err) < 0)
        return -1;
    struct id id = id_new();
    struct tenant tenant = { id.text, call_region(call), args->tenant };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_tenant_insert(db, &tenant, err) < 0)
        return -1;
    return commit_changes(call, db, tenant.id, args, out, err);
}

int tenant_update(struct call *call, const struct tenant_args *args, struct tenant_report *out,
                  struct error *err)
{
    if (caller_check_unconfined(&call->caller, call->action->name, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0)
        return -1;
    return commit_changes(call, db, named_by(call, args), args, out, err);
}

int tenant_delete(struct call *call, const struct tenant_args *args, struct error *err)
{
    struct tenant tenant;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_tenant_find(db, args->tenant, call->arena, &tenant, err) < 0)
        return -1;
    if (text_equal(tenant.id, call->caller.tenant_id))
        return error_set(err, ERR_CONFLICT, "a key cannot delete its own tenant");
    if (store_tenant_delete(db, tenant.id, err) < 0 ||
        store_keys_revoke(db, tenant.id, NULL, err) < 0 ||
        call_audit(call, db, NULL, tenant.name, err) < 0)
        return -1;
    return store_commit(db, err);
}

int tenant_list(struct call *call, const struct page_args *args, struct tenant_list *out,
                struct error *err)
{
    struct page page = { 0 };
    if (page_begin(args, &page, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_tenants_list(db, &page, call->arena, &out->items, &out->count, err) < 0)
        return -1;
    out->next_token = NULL;
    if (page_trim(&page, &out->count)) {
        const struct tenant *last = &out->items[out->count - 1];
        out->next_token = page_token(call->arena, (struct position){ last->created_us, last->id });
    }
    return 0;
}
