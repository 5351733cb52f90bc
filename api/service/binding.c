#include "service/binding.h"

#include "base/text.h"
#include "service/create_fields.h"
#include "service/metadata.h"
#include "store/bindings.h"

int binding_find_former(struct call *call, const char *name, struct sandbox *out, struct error *err)
{
    const char *id;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_name_last_holder(db, call->caller.tenant_id, call_region(call), name,
                                      call->arena, &id, err) < 0)
        return -1;
    store_release(&db);
    return !id ? 0 : sandbox_recall(call, id, out, err) < 0 ? -1 : 1;
}

/* The operator chose it, so it may be a snapshot that the agent's own key does not see. */
static int take_template(struct call *call, const struct sandbox *former, struct create_args *args,
                         struct error *err)
{
    struct template_record *source = ARENA_NEW(call->arena, struct template_record, 1);
    const char *id;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_template_nearest(db, former->tenant_id, former->template_id,
                                      former->artifact_id, call->arena, &id, err) < 0)
        return -1;
    if (store_template_find(db, former->tenant_id, former->region, id ?: former->template_id,
                            DEFAULT_TAG, call->arena, source, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    args->template_ref = source->id;
    args->source = source;
    return 0;
}

static int take_after(struct call *call, const struct sandbox *former, struct create_args *args,
                      struct error *err)
{
    if (take_template(call, former, args, err) < 0)
        return -1;
    for (int64_t i = 0; runtime_names[i]; i++) {
        if (text_equal(runtime_names[i], former->status->runtime))
            args->runtime = (struct maybe_int){ true, i };
    }
    args->type = former->type;
    args->own_size = former->resources;
    args->cpu_count = (struct maybe_int){ true, former->resources->cpu_count };
    args->memory_mib = (struct maybe_int){ true, (int64_t)former->resources->memory_mib };
    args->gpu_count = (struct maybe_int){ true, former->resources->gpu_count };
    args->egress = former->egress;
    args->metadata = metadata_inherit(&former->metadata, call->arena);
    return 0;
}

int binding_create(struct call *call, struct create_args *args, bool may_choose_type,
                   struct sandbox *out, struct error *err)
{
    struct sandbox former;
    int found = binding_find_former(call, args->name, &former, err);
    if (found < 0 || (found && take_after(call, &former, args, err) < 0))
        return -1;
    if (!found && args->usual_type && !may_choose_type)
        return error_set(err, ERR_FORBIDDEN,
                         "a bound key cannot choose the type '%s': leave --type out, or first "
                         "create the sandbox with another key",
                         args->usual_type);
    args->network.allow_public_traffic = (struct maybe_bool){ true, false };
    return sandbox_create(call, args, out, err);
}

int binding_guard_ports(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config || *config->traffic_token)
        return config ? 0 : -1;

    config->traffic_token = secret_new(call->arena, "", TOKEN_DIGITS);
    struct bytes sealed =
        keyring_seal(&call->app->keyring, sandbox->id, &config->base, call->arena);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_sandbox_reseal(db, sandbox->id, sandbox->sealed_config, sealed, err) : -1;
}
