/* The verbs that clean sandboxes up, at once or by a stored policy. */
#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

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
