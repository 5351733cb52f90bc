#include "service/cleanup_policy.h"

#include "base/text.h"
#include "service/cleanup.h"
#include "service/name.h"

#define DEFAULT_EVERY_S 60

#define AT(member) offsetof(struct cleanup_policy_args, member)
#define NAME_FIELD                                                                                 \
    {                                                                                              \
        "name", FIELD_TEXT, AT(name), "The policy's name.", .required = true                       \
    }

static const struct field set_fields[] = {
    NAME_FIELD,
    OWNER_FIELD(struct cleanup_policy_args),
    { "every_seconds", FIELD_SECONDS, AT(every_s), "Seconds between its runs; 60 by default.",
      "everySeconds", .min = 1, .max = 7 * 24 * 3600 },
    { "region", FIELD_TEXT, AT(region), "Only sandboxes in this region." },
    { 0 },
};

static const struct field delete_fields[] = { NAME_FIELD, { 0 } };

const struct action cleanup_policy_list_action = {
    "cleanup_policy.list",
    "List the stored cleanup policies.",
    SCOPE_SANDBOX_READ,
};
const struct action cleanup_policy_set_action = {
    "cleanup_policy.set",
    "Store a cleanup that is applied again and again.",
    SCOPE_SANDBOX_WRITE,
    set_fields,
    sizeof(struct cleanup_policy_args),
};
const struct action cleanup_policy_delete_action = {
    "cleanup_policy.delete", "Delete a stored cleanup policy.",  SCOPE_SANDBOX_WRITE,
    delete_fields,           sizeof(struct cleanup_policy_args),
};

int cleanup_policy_list(struct call *call, struct cleanup_policy **out, size_t *count,
                        struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_cleanup_policies_list(db, call->caller.tenant_id, call->arena, out, count,
                                            err)
              : -1;
}

/* A policy lasts as long as its key, so one made by an app would outlive the app's access. */
static int check_caller(const struct call *call, struct error *err)
{
    if (!text_equal(call->caller.via, VIA_KEY))
        return error_set(err, ERR_FORBIDDEN, "%s needs an API key itself", call->action->name);
    return caller_check_unconfined(&call->caller, call->action->name, err);
}

int cleanup_policy_set(struct call *call, const struct cleanup_policy_args *args,
                       struct cleanup_policy *out, struct error *err)
{
    if (check_caller(call, err) < 0 || name_check_word("name", args->name, err) < 0 ||
        cleanup_check_owner(&args->owner, err) < 0 ||
        (args->region && name_check_label("region", args->region, err) < 0))
        return -1;
    *out = (struct cleanup_policy){
        .tenant_id = call->caller.tenant_id,
        .name = args->name,
        .region = args->region,
        .owner = args->owner,
        .every_s = VALUE_OR(args->every_s, DEFAULT_EVERY_S),
        .created_by = call->caller.key_id,
        .is_active = true,
    };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_cleanup_policy_put(db, out, err) < 0 ||
        call_audit(call, db, NULL, args->name, err) < 0)
        return -1;
    return store_commit(db, err);
}

int cleanup_policy_delete(struct call *call, const struct cleanup_policy_args *args,
                          struct error *err)
{
    if (check_caller(call, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_cleanup_policy_delete(db, call->caller.tenant_id, args->name, err) < 0 ||
        call_audit(call, db, NULL, args->name, err) < 0)
        return -1;
    return store_commit(db, err);
}
