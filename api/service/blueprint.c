#include "service/blueprint.h"

#include "base/id.h"
#include "policy/cleanup.h"
#include "service/token.h"

static char *token_if(struct arena *arena, bool wanted)
{
    return wanted ? secret_new(arena, "", TOKEN_DIGITS) : "";
}

static struct sandbox row_of(struct call *call, const struct blueprint *blueprint)
{
    Stored__Config config = blueprint->config;
    config.access_token = token_if(call->arena, blueprint->has_access_token);
    config.traffic_token = token_if(call->arena, blueprint->has_traffic_token);

    struct sandbox sandbox = blueprint->sandbox;
    sandbox.id = arena_strdup(call->arena, id_new().text);
    sandbox.tenant_id = call->caller.tenant_id;
    sandbox.created_by = call->caller.key_id;
    sandbox.sealed_config =
        keyring_seal(&call->app->keyring, sandbox.id, &config.base, call->arena);
    return sandbox;
}

int blueprint_check(const struct caller *caller, const struct blueprint *blueprint,
                    struct error *err)
{
    if (!blueprint->has_access_token && TRAFFIC_SCOPES & ~caller->scopes)
        return error_set(err, ERR_FORBIDDEN,
                         "secure: false lets anybody run commands and change files, "
                         "which this key itself may not");
    return caller_check_sandbox(caller, SCOPE_SANDBOX_CREATE, blueprint->sandbox.name,
                                caller->key_id, err);
}

int blueprint_launch(struct call *call, const struct blueprint *blueprint, struct launch *out,
                     struct error *err)
{
    if (blueprint_check(&call->caller, blueprint, err) < 0)
        return -1;
    struct sandbox sandbox = row_of(call, blueprint);
    Control__Policy policy = blueprint->policy;
    policy.kept = metadata_is_kept(&sandbox.metadata);
    Control__Start start = CONTROL__START__INIT;
    start.artifact_id = (char *)sandbox.artifact_id;
    start.home_region = (char *)(blueprint->home_region ? blueprint->home_region : "");
    start.runtime = (char *)blueprint->runtime;
    start.resources = (Control__Resources *)sandbox.resources;
    start.startup = (Build__Startup *)blueprint->startup;
    start.policy = &policy;
    start.timeout_s = blueprint->timeout_s;
    Control__Operation operation = OPERATION(START, start, &start);
    struct intent intent = {
        .sandbox_id = sandbox.id,
        .operation = &operation,
        .artifact_id = sandbox.artifact_id,
        .idempotency_key = blueprint->idempotency_key,
        .request_hash = blueprint->request_hash,
    };

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_sandbox_insert(db, &sandbox, call->arena, err) < 0)
        return -1;
    start.egress = (Control__Egress *)sandbox.egress;
    if (token_reserve(call, db, &sandbox, err) < 0 ||
        operation_submit(call, db, intent, &out->pending, err) < 0 ||
        call_audit(call, db, sandbox.id, sandbox.template_name, err) < 0)
        return -1;
    out->sandbox_id = sandbox.id;
    if (store_commit(db, err) == 0)
        return 0;
    call->had_effect = true; /* a commit whose answer was lost may have happened */
    return -1;
}

int launch_await(struct call *call, const struct launch *launch, struct sandbox *out,
                 struct error *err)
{
    if (operation_await(call, launch->pending, err) < 0)
        return -1;
    return sandbox_recall(call, launch->sandbox_id, out, err);
}
