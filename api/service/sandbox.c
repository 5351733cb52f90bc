#include "service/sandbox.h"

#include "base/clock.h"
#include "base/text.h"

const struct field sandbox_fields[] = { SANDBOX_FIELD(struct sandbox_args), { 0 } };

const struct action sandbox_get_action = {
    "sandbox.get",
    "Describe a running or paused sandbox.",
    SCOPE_SANDBOX_READ,
    sandbox_fields,
    sizeof(struct sandbox_args),
};

static int load(struct call *call, const char *tenant_id, const char *id_or_name,
                struct sandbox *out, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    return store_sandbox_find(db, tenant_id, call_region(call), id_or_name, call->arena, out, err);
}

static bool is_over(const struct sandbox *sandbox)
{
    return sandbox->killed_by || sandbox->status->state == CONTROL__STATE__ENDED;
}

int sandbox_recall(struct call *call, const char *id_or_name, struct sandbox *out,
                   struct error *err)
{
    if (!call->caller.tenant_id)
        return error_set(err, ERR_UNAUTHENTICATED, "an API key is required");
    if (load(call, call->caller.tenant_id, id_or_name, out, err) < 0)
        return -1;
    call->sandbox_id = out->id;
    return caller_check_sandbox(&call->caller, call->action->scope, out->name, out->created_by,
                                err);
}

int sandbox_find(struct call *call, const char *id_or_name, struct sandbox *out, struct error *err)
{
    if (sandbox_recall(call, id_or_name, out, err) < 0)
        return -1;
    if (!is_over(out))
        return 0;

    const Control__Status *status = out->status;
    if (status->state != CONTROL__STATE__ENDED)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found: it was killed", out->id);
    return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found: it ended at %s (%s%s%s)",
                     out->id, time_format(status->changed_ms).text, status->end_reason,
                     *status->detail ? ": " : "", status->detail);
}

int sandbox_find_unowned(struct call *call, const char *id, struct sandbox *out, struct error *err)
{
    if (load(call, NULL, id, out, err) < 0)
        return -1;
    return is_over(out) ? error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found", id) : 0;
}

Stored__Config *sandbox_config(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    if (sandbox->status->state == CONTROL__STATE__ENDED)
        return MESSAGE_NEW(call->arena, stored__config);
    return keyring_open(&call->app->keyring, sandbox->id, sandbox->sealed_config,
                        &stored__config__descriptor, call->arena, err);
}
