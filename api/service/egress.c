#include "service/egress.h"

#include "service/operation.h"
#include "store/egress.h"

#define AT(member) offsetof(struct egress_change_args, member)

static const struct field change_fields[] = {
    SANDBOX_FIELD(struct egress_change_args),
    { "allow_internet_access", FIELD_BOOL, AT(egress.allow_internet),
      "False closes all outbound traffic, whatever the lists say." },
    EGRESS_FIELDS(AT(egress)),
    { 0 },
};

const struct action egress_change_action = {
    "sandbox.network",
    "Replace what a sandbox may reach. Omitted fields are cleared.",
    SCOPE_EGRESS_WRITE,
    change_fields,
    sizeof(struct egress_change_args),
};
const struct action egress_default_get_action = {
    "tenant.network.get",
    "Show what your new sandboxes may reach by default.",
    SCOPE_SANDBOX_READ,
};
const struct action egress_default_set_action = {
    "tenant.network",
    "Replace what your new sandboxes may reach by default.",
    SCOPE_EGRESS_WRITE,
    change_fields + 1, /* all but the sandbox */
    sizeof(struct egress_change_args),
};

static Control__Egress *checked_policy(struct call *call, const struct egress_args *args,
                                       struct error *err)
{
    Control__Egress *egress = MESSAGE_NEW(call->arena, control__egress);
    egress->off = !VALUE_OR(args->allow_internet, true);
    egress->allow = (char **)args->allow.items;
    egress->n_allow = args->allow.count;
    egress->deny = (char **)args->deny.items;
    egress->n_deny = args->deny.count;

    struct egress_policy policy = EGRESS_POLICY_OF(egress);
    return egress_compile(&policy, &(struct egress_rules){ 0 }, err) < 0 ? NULL : egress;
}

const Control__Egress *egress_default_get(struct call *call, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_egress_default(db, call->caller.tenant_id, call->arena, err) : NULL;
}

/* Lists take the default's place, so whoever cannot change it must not get round it with them. */
static int check_may_replace_default(struct call *call, struct error *err)
{
    if (caller_has(&call->caller, SCOPE_EGRESS_WRITE))
        return 0;
    const Control__Egress *usual = egress_default_get(call, err);
    if (!usual)
        return -1;
    if (!usual->off && usual->n_deny == 0)
        return 0;
    return error_set(err, ERR_FORBIDDEN,
                     "your tenant has a default egress policy, so allowOut and denyOut need the "
                     "scope '%s', which this credential lacks",
                     scope_name(SCOPE_EGRESS_WRITE));
}

/* The SDKs always send allow_internet_access: true, so that alone is no policy. */
int egress_choose(struct call *call, const struct egress_args *args, const Control__Egress **out,
                  struct error *err)
{
    if (VALUE_OR(args->allow_internet, true) && !args->allow.count && !args->deny.count) {
        *out = NULL;
        return 0;
    }
    const Control__Egress *egress = checked_policy(call, args, err);
    if (!egress || (!egress->off && check_may_replace_default(call, err) < 0))
        return -1;
    *out = egress;
    return 0;
}

int egress_change(struct call *call, const struct egress_change_args *args, struct error *err)
{
    struct sandbox sandbox;
    Control__Operation operation =
        OPERATION(EGRESS, egress, checked_policy(call, &args->egress, err));
    if (!operation.egress || sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return -1;
    return operation_run(call, (struct intent){ sandbox.id, &operation }, err);
}

int egress_default_set(struct call *call, const struct egress_change_args *args, struct error *err)
{
    const Control__Egress *egress = checked_policy(call, &args->egress, err);
    if (!egress || caller_check_unconfined(&call->caller, call->action->name, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || call_audit(call, db, NULL, NULL, err) < 0 ||
        store_egress_set_default(db, call->caller.tenant_id, egress, err) < 0)
        return -1;
    return store_commit(db, err);
}
