/* Tools with which an agent saves the bound sandbox and undoes its own mistakes. */
#include "mcp/bound/tools.h"
#include "service/binding.h"
#include "service/checkpoint.h"

#define PAGE_LEN 100

struct checkpoint_args {
    const char *text;
    struct maybe_int page;
};

#define AT(member) offsetof(struct checkpoint_args, member)

static const struct shape snapshot_shape[] = {
    { "id", SHAPE_TEXT },         { "name", SHAPE_TEXT, OPTIONAL }, { "status", SHAPE_TEXT },
    { "has_memory", SHAPE_BOOL }, { "created_at", SHAPE_TEXT },     { 0 },
};

/* A snapshot has a record only once it is ready. */
static json_t *view_snapshot(struct call *call, const struct template_record *record)
{
    return json_pack("{ss so* ss sb so}", "id", record->id, "name",
                     json_of_text(checkpoint_label(record, call->arena)), "status", "Ready",
                     "has_memory", record->artifact->has_memory, "created_at",
                     json_of_time(record->created_us / 1000));
}

static json_t *run_create(struct call *call, void *untyped, struct error *err)
{
    const struct checkpoint_args *args = untyped;
    struct sandbox sandbox;
    struct template_record record;
    if (bound_enter(call, &sandbox, err) < 0 ||
        checkpoint_create(call, &sandbox, args->text, &record, err) < 0)
        return NULL;
    return view_snapshot(call, &record);
}

const struct tool bound_snapshot_tool = {
    .name = "create_snapshot",
    .title = "Save a snapshot",
    .description =
        "Save the sandbox's files, and its processes where the runtime can, so that "
        "rollback_sandbox can bring them back. It returns once the snapshot is ready.",
    .action = &snapshot_create_action,
    .fields =
        (const struct field[]){ { "name", FIELD_TEXT, AT(text), "A label for it.", .max = 128 },
                                { 0 } },
    .args_size = sizeof(struct checkpoint_args),
    .result = snapshot_shape,
    .run = run_create,
};

static const struct field list_fields[] = {
    { "page", FIELD_INT, AT(page), "Which hundred; 1 by default.", .min = 1, .max = INT32_MAX },
    { 0 },
};

static const struct shape list_shape[] = {
    { "items", SHAPE_OBJECT, REPEATED, snapshot_shape },
    { "page", SHAPE_INT },
    { "total", SHAPE_INT },
    { 0 },
};

static json_t *run_list(struct call *call, void *untyped, struct error *err)
{
    const struct checkpoint_args *args = untyped;
    struct sandbox sandbox;
    struct template_record *all;
    size_t total, page = VALUE_OR(args->page, 1);
    if (bound_enter(call, &sandbox, err) < 0 ||
        checkpoints_list(call, &sandbox, &all, &total, err) < 0)
        return NULL;
    json_t *items = json_array();
    for (size_t i = (page - 1) * PAGE_LEN; i < MIN(total, page * PAGE_LEN); i++)
        json_array_append_new(items, view_snapshot(call, &all[i]));
    return json_pack("{so sI sI}", "items", items, "page", (json_int_t)page, "total",
                     (json_int_t)total);
}

const struct tool bound_snapshots_tool = {
    .name = "list_snapshots",
    .title = "List snapshots",
    .description = "List this sandbox's snapshots, newest first.",
    .hints = READ_ONLY,
    .action = &snapshot_list_action,
    .fields = list_fields,
    .args_size = sizeof(struct checkpoint_args),
    .result = list_shape,
    .run = run_list,
};

static const struct field rollback_fields[] = {
    { "snapshot_id", FIELD_TEXT, AT(text), "The id or name of one of this sandbox's snapshots.",
      .required = true },
    { 0 },
};

static json_t *run_rollback(struct call *call, void *untyped, struct error *err)
{
    const struct checkpoint_args *args = untyped;
    struct sandbox sandbox;
    /* It is not woken first: a snapshot may be the only way out of a pause that cannot be restored.
     */
    if (bound_find(call, &sandbox, err) < 0 || binding_guard_ports(call, &sandbox, err) < 0 ||
        checkpoint_restore(call, &sandbox, args->text, err) < 0)
        return NULL;
    return view_phase(&sandbox);
}

const struct tool bound_rollback_tool = {
    .name = "rollback_sandbox",
    .title = "Roll back to a snapshot",
    .description = "Put the sandbox back to a snapshot. All that was done in it since is lost.",
    .hints = DESTRUCTIVE,
    .action = &sandbox_rollback_action,
    .fields = rollback_fields,
    .args_size = sizeof(struct checkpoint_args),
    .result = phase_shape,
    .run = run_rollback,
};
