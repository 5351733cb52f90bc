#include "output.h"
#include "verbs/common.h"

struct snapshot_options {
    const char *name, *timeout;
    bool disk_only;
    int64_t count;
};

#define OPTION(member) offsetof(struct snapshot_options, member), .flag_only = true

static const struct setting create_settings[] = {
    { "name", SETTING_TEXT, OPTION(name), .value_name = "NAME",
      .help = "Works wherever the snapshot's id does" },
    { "disk-only", SETTING_SWITCH, OPTION(disk_only), .help = "Save only files, not processes" },
    { 0 },
};

static const struct setting fork_settings[] = {
    { "count", SETTING_INT, OPTION(count), .fallback = "1", .help = "How many copies" },
    { "timeout", SETTING_TEXT, OPTION(timeout), .fallback = "5m", .value_name = "TIME",
      .help = "Until each copy's deadline" },
    { 0 },
};

static const struct column columns[] = {
    { "ID", "snapshotID" },
    { "NAMES", "names" },
    { "SANDBOX", "sandboxID" },
    { "RUNTIME", "runtime" },
    { "MEMORY", "memory" },
    { "SIZE", "sizeBytes", table_bytes },
    { "MADE", "createdAt", table_relative_time },
    { 0 },
};

static int run_create(struct call *call, struct error *err)
{
    const struct snapshot_options *options = call->options;
    auto_json json_t *body = json_object();
    auto_json json_t *snapshot = NULL;
    if (options->disk_only)
        json_object_set_new(body, "memory", json_false());
    if (json_put_text(body, "name", options->name, "--name", err) < 0 ||
        call_sandbox(call, "POST", "/snapshots", body, &snapshot, err) < 0)
        return -1;
    print_made(call, snapshot, "snapshotID");
    return 0;
}

static int run_list(struct call *call, struct error *err)
{
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path, "/snapshots");
    rest_add_parameter(&path, "sandboxID", call->operands[0]);
    return print_list(call, path.data, columns, "no snapshots", err);
}

static int run_delete(struct call *call, UNUSED struct error *err)
{
    delete_each(call, "/templates/", "snapshotID");
    return 0;
}

static int run_fork(struct call *call, struct error *err)
{
    const struct snapshot_options *options = call->options;
    auto_json json_t *body = json_pack("{s:I}", "count", (json_int_t)options->count);
    auto_json json_t *results = NULL;
    if (put_duration(body, "timeout", options->timeout, "--timeout", err) < 0 ||
        call_sandbox(call, "POST", "/fork", body, &results, err) < 0)
        return -1;

    size_t index;
    const json_t *result;
    json_array_foreach (results, index, result) {
        const json_t *sandbox = json_object_get(result, "sandbox");
        if (!sandbox) {
            output_notice("copy %zu: %s", index + 1,
                          json_text_at(json_object_get(result, "error"), "message"));
            call->exit_status = 1;
        } else if (!call->json) {
            print_made(call, sandbox, "sandboxID");
        }
    }
    if (call->json)
        json_print(results);
    return 0;
}

static int run_rollback(struct call *call, struct error *err)
{
    auto_json json_t *body = json_object();
    if (json_put_text(body, "snapshotID", call->operands[1], "the snapshot", err) < 0)
        return -1;
    return change_sandbox(call, "/rollback", body, err);
}

const struct verb verb_snapshot_create = {
    .name = "snapshot create",
    ONE_SANDBOX,
    .summary =
        "Save a sandbox's memory and files, and print the snapshot's id\n\n"
        "The sandbox runs on. 'paddock create SNAPSHOT' starts another from it.",
    .settings = create_settings,
    .options_size = sizeof(struct snapshot_options),
    .run = run_create,
};

const struct verb verb_snapshot_list = {
    .name = "snapshot list",
    .alias = "snapshots",
    .operands = "[SANDBOX]",
    .max_operands = 1,
    .summary = "List snapshots: all, or those of one sandbox",
    .run = run_list,
};

const struct verb verb_snapshot_delete = {
    .name = "snapshot delete",
    .alias = "snapshot rm",
    .operands = "SNAPSHOT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete snapshots; sandboxes that came from them run on",
    .run = run_delete,
};

const struct verb verb_fork = {
    .name = "fork",
    ONE_SANDBOX,
    .summary = "Start copies of a running sandbox, and print their ids",
    .settings = fork_settings,
    .options_size = sizeof(struct snapshot_options),
    .run = run_fork,
};

const struct verb verb_rollback = {
    .name = "rollback",
    .operands = "SANDBOX SNAPSHOT",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Put a sandbox back to a snapshot, under the same id",
    .run = run_rollback,
};
