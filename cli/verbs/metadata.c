/* The verbs that label sandboxes and keep them. */
#include "base/clock.h"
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
