#include "service/snapshot.h"

#include "base/id.h"
#include "base/text.h"
#include "service/blueprint.h"
#include "service/lifecycle.h"
#include "service/metadata.h"
#include "service/quota.h"
#include "store/artifacts.h"

static const struct field snapshot_fields[] = {
    SANDBOX_FIELD(struct snapshot_args),
    { "name", FIELD_TEXT, offsetof(struct snapshot_args, name),
      "A name, perhaps with a :tag, to start sandboxes from." },
    { "memory", FIELD_BOOL, offsetof(struct snapshot_args, memory),
      "False saves only the disk. By default memory is saved where the runtime can." },
    { 0 },
};

static const struct field fork_fields[] = {
    SANDBOX_FIELD(struct fork_args),
    { "count", FIELD_INT, offsetof(struct fork_args, count), "How many; 1 by default.", .min = 1,
      .max = MAX_FORKS },
    { "ttl_seconds", FIELD_SECONDS, offsetof(struct fork_args, timeout_s),
      "Seconds until each one's deadline; 300 by default.", "timeout", 1, MAX_TIMER_S },
    { 0 },
};

static const struct field rollback_fields[] = {
    SANDBOX_FIELD(struct rollback_args),
    { "snapshot_id", FIELD_TEXT, offsetof(struct rollback_args, snapshot_id),
      "The snapshot's id or name.", "snapshotID", .required = true },
    { 0 },
};

const struct action snapshot_create_action = {
    "snapshot.create",
    "Save a sandbox as a snapshot that outlives it.",
    SCOPE_TEMPLATE_WRITE,
    snapshot_fields,
    sizeof(struct snapshot_args),
};
const struct action sandbox_fork_action = {
    "sandbox.fork",           "Start copies of a running sandbox.",
    SCOPE_SANDBOX_CREATE,     fork_fields,
    sizeof(struct fork_args),
};
const struct action sandbox_rollback_action = {
    "sandbox.rollback",           "Put a sandbox back to a snapshot, under the same id.",
    SCOPE_SANDBOX_WRITE,          rollback_fields,
    sizeof(struct rollback_args),
};

static int submit_save(struct call *call, const struct sandbox *source,
                       const Stored__Config *config, Control__Snapshot *snapshot,
                       struct pending *out, struct error *err)
{
    /* A snapshot keeps how to run commands, and none of the source's tokens or network. */
    Stored__Config kept = STORED__CONFIG__INIT;
    kept.n_env = config->n_env;
    kept.env = config->env;
    kept.user = config->user;
    kept.workdir = config->workdir;

    const char *id = snapshot->artifact_id;
    struct bytes sealed = keyring_seal(&call->app->keyring, id, &kept.base, call->arena);
    Control__Operation operation = OPERATION(SNAPSHOT, snapshot, snapshot);

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_snapshot_expect(db, id, source, sealed, err) < 0 ||
        operation_submit(call, db, (struct intent){ source->id, &operation, id }, out, err) < 0 ||
        call_audit(call, db, source->id, NULL, err) < 0)
        return -1;
    return store_commit(db, err);
}

/* Returns the id of an artifact that will be collected unless something soon refers to it. */
static const char *save(struct call *call, const struct sandbox *source, struct maybe_bool memory,
                        struct error *err)
{
    if (source->status->state == CONTROL__STATE__STARTING) {
        error_format(err, ERR_CONFLICT, "sandbox '%s' is still starting", source->id);
        return NULL;
    }
    Control__Snapshot snapshot = CONTROL__SNAPSHOT__INIT;
    snapshot.artifact_id = arena_strdup(call->arena, id_new().text);
    if (memory.set) {
        snapshot.content_case = CONTROL__SNAPSHOT__CONTENT_MEMORY;
        snapshot.memory = memory.value;
    }

    struct pending pending;
    const Stored__Config *config = sandbox_config(call, source, err);
    if (!config || submit_save(call, source, config, &snapshot, &pending, err) < 0 ||
        operation_await(call, pending, err) < 0)
        return NULL;
    return snapshot.artifact_id;
}

static int publish(struct call *call, const struct template_record *record,
                   struct template_record *out, struct error *err)
{
    const char *id;
    struct tenant tenant;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_tenant_lock(db, record->tenant_id, call->arena, &tenant, err) < 0 ||
        template_check_tags_free(call, db, record->name, record->tag, err) < 0 ||
        store_template_put(db, record, call->arena, &id, err) < 0 ||
        quota_check_snapshots(call, db, &tenant, err) < 0 ||
        store_template_find(db, tenant.id, record->region, id, record->tag, call->arena, out, err))
        return -1;
    return store_commit(db, err);
}

int snapshot_create(struct call *call, const struct snapshot_args *args,
                    struct template_record *out, struct error *err)
{
    struct template_name name = { 0 };
    struct sandbox source;
    if ((!text_is_empty(args->name) && template_name_new(call, args->name, &name, err) < 0) ||
        sandbox_find(call, args->sandbox_id, &source, err) < 0)
        return -1;

    struct id fresh_id = id_new();
    struct template_record record = {
        .id = fresh_id.text,
        .tenant_id = source.tenant_id,
        .region = source.region,
        .name = name.name,
        .tag = name.tag ? name.tag : DEFAULT_TAG,
        .artifact_id = save(call, &source, args->memory, err),
        .source_sandbox_id = source.id,
        .created_by = call->caller.key_id,
    };
    return record.artifact_id ? publish(call, &record, out, err) : -1;
}

static int plan_forks(struct call *call, const struct fork_args *args, struct blueprint *plan,
                      struct error *err)
{
    struct sandbox parent;
    if (sandbox_find(call, args->sandbox_id, &parent, err) < 0 ||
        quota_check_timeout(&call->caller, args->timeout_s, err) < 0)
        return -1;
    if (parent.status->state == CONTROL__STATE__PAUSED)
        return error_set(err, ERR_CONFLICT, "sandbox '%s' is paused: resume it to fork it",
                         parent.id);
    const Stored__Config *config = sandbox_config(call, &parent, err);
    if (!config)
        return -1;

    *plan = (struct blueprint){
        .sandbox = parent,
        .config = *config,
        .has_access_token = *config->access_token,
        .has_traffic_token = *config->traffic_token,
        .runtime = parent.status->runtime,
        .policy = *parent.status->policy,
        .timeout_s = quota_timeout(&call->caller, args->timeout_s, DEFAULT_TIMEOUT_S),
    };
    /* Only a name earns a sandbox the right to stay paused for ever unasked. */
    if (parent.name && !plan->policy.paused_retention_s)
        plan->policy.paused_retention_s = DEFAULT_RETENTION_S;
    plan->sandbox.name = NULL;
    plan->sandbox.metadata = metadata_inherit(&parent.metadata, call->arena);
    plan->sandbox.added_metadata = metadata_inherit(&parent.added_metadata, call->arena);
    if (blueprint_check(&call->caller, plan, err) < 0)
        return -1;
    plan->sandbox.artifact_id = save(call, &parent, (struct maybe_bool){ 0 }, err);
    return plan->sandbox.artifact_id ? 0 : -1;
}

int sandbox_fork(struct call *call, const struct fork_args *args, struct fork **out, size_t *count,
                 struct error *err)
{
    struct blueprint plan;
    if (plan_forks(call, args, &plan, err) < 0)
        return -1;

    *count = VALUE_OR(args->count, 1);
    struct fork *forks = *out = ARENA_NEW(call->arena, struct fork, *count);
    struct launch *launches = ARENA_NEW(call->arena, struct launch, *count);
    struct call *branches = ARENA_NEW(call->arena, struct call, *count);
    for (size_t i = 0; i < *count; i++) {
        branches[i] = call_branch(call, call->action);
        if (blueprint_launch(&branches[i], &plan, &launches[i], err) < 0)
            forks[i].failure = *err;
    }
    for (size_t i = 0; i < *count; i++) {
        struct error *failure = &forks[i].failure;
        if (!failure->code && launch_await(&branches[i], &launches[i], &forks[i].sandbox, err) < 0)
            *failure = *err;
        call_finish(&branches[i], failure->code ? failure : NULL);
    }
    return 0;
}

static int check_fits(const struct sandbox *sandbox, const struct template_record *snapshot,
                      const char *reference, struct error *err)
{
    const Control__Resources *saved = snapshot->resources, *size = sandbox->resources;
    if (!snapshot->source_sandbox_id)
        return error_set(err, ERR_INVALID, "'%s' is a template, not a snapshot", reference);
    /* Only a start brings an artifact over from another region. */
    if (!text_equal(snapshot->region, sandbox->region) &&
        !text_equal(snapshot->artifact_id, sandbox->artifact_id))
        return error_set(err, ERR_CONFLICT, "snapshot '%s' is kept in region %s, the sandbox in %s",
                         reference, snapshot->region, sandbox->region);
    if (!text_equal(snapshot->artifact->runtime, sandbox->status->runtime))
        return error_set(err, ERR_INVALID, "snapshot '%s' needs the runtime %s, not %s", reference,
                         snapshot->artifact->runtime, sandbox->status->runtime);
    if (saved->cpu_count != size->cpu_count || saved->memory_mib != size->memory_mib ||
        saved->disk_mib != size->disk_mib)
        return error_set(err, ERR_INVALID, "snapshot '%s' is of another size than the sandbox",
                         reference);
    return 0;
}

int sandbox_rollback(struct call *call, const struct rollback_args *args, struct sandbox *out,
                     struct error *err)
{
    struct template_record snapshot;
    if (sandbox_find(call, args->sandbox_id, out, err) < 0 ||
        template_find(call, args->snapshot_id, &snapshot, err) < 0 ||
        check_fits(out, &snapshot, args->snapshot_id, err) < 0)
        return -1;

    Control__Rollback rollback = CONTROL__ROLLBACK__INIT;
    rollback.artifact_id = (char *)snapshot.artifact_id;
    Control__Operation operation = OPERATION(ROLLBACK, rollback, &rollback);
    if (operation_run(call, (struct intent){ out->id, &operation, snapshot.artifact_id }, err) < 0)
        return -1;
    return sandbox_find(call, out->id, out, err);
}
