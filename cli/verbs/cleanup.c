/* The verbs that label sandboxes, keep them and clean them up. */
#include "base/clock.h"
#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

/* ---- Metadata ---- */

static int merge_metadata(const struct call *call, const json_t *changes, struct error *err)
{
    auto_json json_t *reply = NULL;
    if (call_sandbox(call, changes ? "PUT" : "GET", changes ? "/metadata" : "", changes, &reply,
                     err) < 0)
        return -1;
    json_t *metadata = json_object_get(reply, "metadata");
    if (call->json)
        json_print(metadata);
    else
        table_print_members(metadata);
    return 0;
}

struct metadata_options {
    struct setting_list removals;
};

static const struct setting metadata_settings[] = {
    { "remove", SETTING_LIST, offsetof(struct metadata_options, removals), .flag_only = true,
      .value_name = "KEY", .help = "Remove this key; may be repeated" },
    { 0 },
};

static int run_metadata(struct call *call, struct error *err)
{
    const struct metadata_options *options = call->options;
    const struct setting_list pairs = { call->operands + 1, call->operand_count - 1 };
    auto_json json_t *holder = json_pack("{s{}}", "changes");
    if (json_put_pairs(holder, "changes", &pairs, "metadata", err) < 0)
        return -1;

    json_t *changes = json_object_get(holder, "changes");
    for (size_t i = 0; i < options->removals.count; i++) {
        const char *key = options->removals.items[i];
        if (json_is_string(json_object_get(changes, key)))
            return error_set(err, ERR_INVALID, "'%s' is both set and removed", key);
        if (json_object_set_new(changes, key, json_null()) < 0)
            return error_set(err, ERR_INVALID, "--remove is not valid UTF-8");
    }
    return merge_metadata(call, json_object_size(changes) ? changes : NULL, err);
}

const struct verb verb_metadata = {
    .name = "metadata",
    .operands = "SANDBOX [KEY=VALUE]...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show a sandbox's metadata, or merge changes into it",
    .settings = metadata_settings,
    .options_size = sizeof(struct metadata_options),
    .run = run_metadata,
};

/* ---- Keep ---- */

struct keep_options {
    const char *reason, *until;
    bool releases;
};

#define KEEP(member) offsetof(struct keep_options, member), .flag_only = true

static const struct setting keep_settings[] = {
    { "reason", SETTING_TEXT, KEEP(reason), .value_name = "TEXT", .help = "Why it must stay" },
    { "until", SETTING_TEXT, KEEP(until), .value_name = "WHEN",
      .help = "When it becomes overdue: a time, or a duration such as 3d" },
    { "release", SETTING_SWITCH, KEEP(releases), .help = "Take the mark off again" },
    { 0 },
};

static int put_until(json_t *changes, const char *text, struct error *err)
{
    int64_t unix_ms, ahead_ms;
    if (!text)
        return 0;
    if (time_parse(text, &unix_ms, err) < 0) {
        if (duration_parse(text, &ahead_ms, &(struct error){ 0 }) < 0)
            return error_wrap(err, "--until");
        unix_ms = MIN(ahead_ms, LATEST_UNIX_MS - clock_unix_ms()) + clock_unix_ms();
    }
    return json_put_text(changes, "kept_until", time_format(unix_ms).text, "--until", err);
}

static int run_keep(struct call *call, struct error *err)
{
    const struct keep_options *options = call->options;
    if (options->releases == (options->reason || options->until))
        return error_set(err, ERR_INVALID, "give --reason or --until, or else --release");

    auto_json json_t *changes =
        options->releases ? json_pack("{sn sn}", "kept_reason", "kept_until") : json_object();
    if (json_put_text(changes, "kept_reason", options->reason, "--reason", err) < 0 ||
        put_until(changes, options->until, err) < 0)
        return -1;
    return merge_metadata(call, changes, err);
}

const struct verb verb_keep = {
    .name = "keep",
    ONE_SANDBOX,
    .summary = "Protect a sandbox from cleanup and timers until its work is saved",
    .settings = keep_settings,
    .options_size = sizeof(struct keep_options),
    .run = run_keep,
};

/* ---- Cleanup ---- */

struct cleanup_options {
    struct setting_list owner, finished;
    const char *region, *every;
    bool applies;
};

#define OPTION(member) offsetof(struct cleanup_options, member), .flag_only = true
/* clang-format off */
#define SCOPE_SETTINGS                                                                             \
    { "metadata", SETTING_LIST, OPTION(owner), .letter = 'm', .value_name = "KEY=VALUE",           \
      .help = "The owner filter, which is required; may be repeated" },                            \
    { "region", SETTING_TEXT, OPTION(region), .value_name = "NAME",                                \
      .help = "Only sandboxes in this region" }
/* clang-format on */

static const struct setting cleanup_settings[] = {
    SCOPE_SETTINGS,
    { "finished", SETTING_LIST, OPTION(finished), .value_name = "TASK_ID",
      .help = "This task is finished; may be repeated" },
    { "apply", SETTING_SWITCH, OPTION(applies), .help = "Kill them; without it, a dry run" },
    { 0 },
};

static int put_scope(json_t *body, const struct cleanup_options *options, struct error *err)
{
    if (options->owner.count == 0)
        return error_set(err, ERR_INVALID,
                         "--metadata must name an owner, such as owner_lane=ci: "
                         "an empty filter would match every sandbox");
    if (json_put_pairs(body, "metadata", &options->owner, "--metadata", err) < 0)
        return -1;
    return json_put_text(body, "region", options->region, "--region", err);
}

static int put_finished(json_t *body, const struct setting_list *tasks, struct error *err)
{
    json_t *array = json_array();
    json_object_set_new(body, "finished", array);
    for (size_t i = 0; i < tasks->count; i++) {
        if (json_array_append_new(array, json_string(tasks->items[i])) < 0)
            return error_set(err, ERR_INVALID, "--finished is not valid UTF-8");
    }
    return 0;
}

static void format_task(struct buffer *out, const json_t *metadata)
{
    buffer_puts(out, json_text_at(metadata, "task_id"));
}

static void print_report(const json_t *report, bool was_applied)
{
    static const struct column columns[] = {
        { "ID", "sandboxID" },      { "NAME", "name" },
        { "STATE", "state" },       { "TASK", "metadata", format_task },
        { "KEY", "createdByName" }, { "VERDICT", "verdict" },
        { "REASON", "reason" },     { 0 },
    };
    const json_t *findings = json_object_get(report, "sandboxes");
    table_print(columns, findings, "no sandboxes match");
    if (json_array_size(findings) == 0)
        return;

    const json_t *counts = json_object_get(report, "counts");
    double to_kill = json_number_at(counts, was_applied ? "killed" : "kill");
    printf("\n%.0f %s, %.0f left (%.0f overdue, %.0f without metadata)%s\n", to_kill,
           was_applied ? "killed" : "to kill", json_number_at(counts, "leave"),
           json_number_at(counts, "overdue"), json_number_at(counts, "unowned"),
           was_applied || to_kill == 0 ? "" : ". This was a dry run: add --apply");
}

static bool has_failure(const json_t *report)
{
    size_t index;
    json_t *finding;
    json_array_foreach (json_object_get(report, "sandboxes"), index, finding) {
        if (text_equal(json_text_at(finding, "rule"), "failed"))
            return true;
    }
    return false;
}

static int run_cleanup(struct call *call, struct error *err)
{
    const struct cleanup_options *options = call->options;
    auto_json json_t *body = json_pack("{sb}", "apply", options->applies);
    auto_json json_t *report = NULL;
    if (put_scope(body, options, err) < 0 || put_finished(body, &options->finished, err) < 0 ||
        rest_call(call->client, "POST", "/sandboxes/cleanup", body, &report, err) < 0)
        return -1;
    if (call->json)
        json_print(report);
    else
        print_report(report, options->applies);
    call->exit_status = has_failure(report);
    return 0;
}

const struct verb verb_cleanup = {
    .name = "cleanup",
    .summary = "Judge an owner's sandboxes, and kill the finished and expired ones",
    .settings = cleanup_settings,
    .options_size = sizeof(struct cleanup_options),
    .run = run_cleanup,
};

/* ---- Stored policies ---- */

#define POLICIES "/cleanup-policies"

static const struct setting policy_settings[] = {
    SCOPE_SETTINGS,
    { "every", SETTING_TEXT, OPTION(every), .value_name = "DURATION",
      .help = "Time between its runs (default: 1m)" },
    { 0 },
};

static int run_policy_set(struct call *call, struct error *err)
{
    const struct cleanup_options *options = call->options;
    const char *path = rest_path(call->client, POLICIES "/", call->operands[0], "");
    auto_json json_t *body = json_object();
    auto_json json_t *policy = NULL;
    if (put_scope(body, options, err) < 0 ||
        put_duration(body, "everySeconds", options->every, "--every", err) < 0 ||
        rest_call(call->client, "PUT", path, body, &policy, err) < 0)
        return -1;
    print_made(call, policy, "name");
    return 0;
}

static void format_run(struct buffer *out, const json_t *run)
{
    table_relative_time(out, json_object_get(run, "at"));
    buffer_printf(out, ": %.0f killed, %.0f left, %.0f overdue", json_number_at(run, "killed"),
                  json_number_at(run, "left"), json_number_at(run, "overdue"));
}

static int run_policy_list(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "NAME", "name" },
        { "OWNER", "metadata" },
        { "REGION", "region" },
        { "EVERY (S)", "everySeconds" },
        { "ACTIVE", "active" },
        { "LAST RUN", "lastRun", format_run },
        { 0 },
    };
    return print_list(call, POLICIES, columns, "no cleanup policies", err);
}

static int run_policy_delete(struct call *call, UNUSED struct error *err)
{
    delete_each(call, POLICIES "/", "name");
    return 0;
}

const struct verb verb_policy_set = {
    .name = "policy set",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Store a cleanup that is applied again and again",
    .settings = policy_settings,
    .options_size = sizeof(struct cleanup_options),
    .run = run_policy_set,
};

const struct verb verb_policy_list = {
    .name = "policy list",
    .alias = "policies",
    .summary = "List the stored cleanups, and what they last did",
    .run = run_policy_list,
};

const struct verb verb_policy_delete = {
    .name = "policy delete",
    .operands = "NAME...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete stored cleanups",
    .run = run_policy_delete,
};
