/* Tools that save a sandbox and start again from what was saved. */
#include "mcp/fleet/tools.h"
#include "service/snapshot.h"

static const struct shape snapshot_shape[] = {
    { "snapshot_id", SHAPE_TEXT },
    { "sandbox_id", SHAPE_TEXT },
    { "has_memory", SHAPE_BOOL },
    { "created_at", SHAPE_TEXT },
    { 0 },
};

static json_t *view_snapshot(struct call *call, const struct template_record *record)
{
    return json_pack("{so ss sb so}", "snapshot_id", json_of_text(template_reference(call, record)),
                     "sandbox_id", record->source_sandbox_id, "has_memory",
                     record->artifact->has_memory, "created_at",
                     json_of_time(record->created_us / 1000));
}

static json_t *run_snapshot(struct call *call, void *args, struct error *err)
{
    struct template_record record;
    return snapshot_create(call, args, &record, err) < 0 ? NULL : view_snapshot(call, &record);
}

const struct tool snapshot_tool = {
    .name = "sandbox_snapshot",
    .title = "Save a snapshot",
    .description =
        "Save a sandbox's files, and its processes where the runtime can, while it runs on. The "
        "snapshot outlives it. Pass its snapshot_id to sandbox_create as template, or to "
        "sandbox_rollback. A name that exists moves to the new snapshot.",
    .hints = DESTRUCTIVE,
    .action = &snapshot_create_action,
    .result = snapshot_shape,
    .run = run_snapshot,
};

static json_t *run_list(struct call *call, void *args, struct error *err)
{
    struct template_list list;
    if (snapshot_list(call, args, &list, err) < 0)
        return NULL;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_snapshot(call, &list.items[i]));
    return json_pack("{so ss*}", "snapshots", items, "next_token", list.next_token);
}

static const struct shape list_shape[] = {
    { "snapshots", SHAPE_OBJECT, REPEATED, snapshot_shape },
    { "next_token", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

const struct tool snapshots_list_tool = {
    .name = "snapshots_list",
    .title = "List snapshots",
    .description = "List your snapshots, newest first. If next_token is returned, there are more.",
    .hints = READ_ONLY,
    .action = &snapshot_list_action,
    .result = list_shape,
    .run = run_list,
};

static const struct field delete_fields[] = {
    { "snapshot_id", FIELD_TEXT, offsetof(struct template_args, template_ref),
      "The snapshot's id or name.", "name", .required = true },
    { 0 },
};

static json_t *run_delete(struct call *call, void *untyped, struct error *err)
{
    const struct template_args *args = untyped;
    struct template_record record;
    if (template_find(call, args->template_ref, &record, err) < 0)
        return NULL;
    if (!record.source_sandbox_id) {
        error_format(err, ERR_INVALID, "'%s' is a template, not a snapshot", args->template_ref);
        return NULL;
    }
    if (template_delete(call, args, err) < 0)
        return NULL;
    return json_pack("{ss ss}", "snapshot_id", args->template_ref, "status", "deleted");
}

const struct tool snapshot_delete_tool = {
    .name = "snapshot_delete",
    .title = "Delete a snapshot",
    .description = "Delete a snapshot for good. Sandboxes that were started from it go on.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &template_delete_action,
    .fields = delete_fields,
    .args_size = sizeof(struct template_args),
    .result =
        (const struct shape[]){ { "snapshot_id", SHAPE_TEXT }, { "status", SHAPE_TEXT }, { 0 } },
    .run = run_delete,
};

static const struct field fork_fields[] = {
    SANDBOX_FIELD(struct fork_args),
    { "count", FIELD_INT, offsetof(struct fork_args, count), "How many; 1 by default.", .min = 1,
      .max = MAX_FORKS },
    { "ttl_seconds", FIELD_SECONDS, offsetof(struct fork_args, timeout_s),
      "Seconds until each one's deadline; an hour by default.", "timeout", 1, MAX_TIMER_S },
    { 0 },
};

static const struct shape forks_shape[] = {
    { "sandbox_ids", SHAPE_TEXT, REPEATED },
    { "runtime", SHAPE_TEXT },
    { "failed", SHAPE_INT },
    { "failed_because", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static json_t *run_fork(struct call *call, void *untyped, struct error *err)
{
    struct fork_args *args = untyped;
    args->timeout_s = tool_lasting_timeout(call, args->timeout_s);
    struct fork *forks;
    size_t count;
    if (sandbox_fork(call, args, &forks, &count, err) < 0)
        return NULL;

    json_auto_t *ids = json_array();
    const char *runtime = NULL;
    for (const struct fork *fork = forks; fork < forks + count; fork++) {
        if (fork->failure.code) {
            *err = fork->failure;
            continue;
        }
        runtime = fork->sandbox.status->runtime;
        json_array_append_new(ids, json_string(fork->sandbox.id));
    }
    if (!runtime)
        return NULL;
    size_t failed = count - json_array_size(ids);
    return json_pack("{sO so sI so*}", "sandbox_ids", ids, "runtime", json_of_text(runtime),
                     "failed", (json_int_t)failed, "failed_because",
                     failed ? json_of_text(err->message) : NULL);
}

const struct tool fork_tool = {
    .name = "sandbox_fork",
    .title = "Fork a sandbox",
    .description =
        "Start copies of a running sandbox, with its files, its metadata and, where the runtime "
        "can, its processes, so as to try several things from one state. Kill each when done.",
    .action = &sandbox_fork_action,
    .fields = fork_fields,
    .args_size = sizeof(struct fork_args),
    .result = forks_shape,
    .run = run_fork,
};

static json_t *run_rollback(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    return sandbox_rollback(call, args, &sandbox, err) < 0 ? NULL : view_sandbox(&sandbox);
}

const struct tool rollback_tool = {
    .name = "sandbox_rollback",
    .title = "Roll back to a snapshot",
    .description =
        "Put a sandbox back to a snapshot, under the same id and URLs. All that was done in it "
        "since is lost.",
    .hints = DESTRUCTIVE,
    .action = &sandbox_rollback_action,
    .result = sandbox_shape,
    .run = run_rollback,
};
