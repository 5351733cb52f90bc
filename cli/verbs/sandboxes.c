#include "base/encoding.h"
#include "verbs/common.h"

struct list_options {
    struct setting_list metadata;
    const char *state, *template, *region, *created_by, *has, *lacks;
};

#define OPTION(member) offsetof(struct list_options, member), .flag_only = true

static const struct setting list_settings[] = {
    { "metadata", SETTING_LIST, OPTION(metadata), .letter = 'm', .value_name = "KEY=VALUE",
      .help = "Only those with this label; may be repeated" },
    { "state", SETTING_TEXT, OPTION(state), .value_name = "STATE,...",
      .help = "Only those that are running, paused or ended (default: running,paused)" },
    { "template", SETTING_TEXT, OPTION(template), .value_name = "NAME",
      .help = "Only those made from this template" },
    { "region", SETTING_TEXT, OPTION(region), .value_name = "NAME",
      .help = "Only those in this region" },
    { "created-by", SETTING_TEXT, OPTION(created_by), .value_name = "KEY",
      .help = "Only those that the key of this id or name created" },
    { "has", SETTING_TEXT, OPTION(has), .value_name = "KEY,...",
      .help = "Only those with all of these metadata keys" },
    { "lacks", SETTING_TEXT, OPTION(lacks), .value_name = "KEY,...",
      .help = "Only those with none of these metadata keys" },
    { 0 },
};

static const struct column columns[] = {
    { "ID", "sandboxID" },
    { "NAME", "name" },
    { "STATE", "state" },
    { "UNREACHABLE SINCE", "unreachableSince", table_relative_time },
    { "TEMPLATE", "alias" },
    { "RUNTIME", "runtime" },
    { "STARTED", "startedAt", table_relative_time },
    { "RUNS UNTIL", "endAt", table_relative_time },
    { "REASON", "endReason" },
    { "ENDED BY", "killedBy" },
    { "RECOVERED", "recoveredAt", table_relative_time },
    { "METADATA", "metadata" },
    { 0 },
};

/* As the SDKs do it, and the query then encodes it a third time. */
static void encode_twice(struct buffer *out, const char *text)
{
    auto_buffer struct buffer once = { 0 };
    percent_encode(&once, text);
    percent_encode(out, buffer_text(&once));
}

static int add_metadata_filter(struct buffer *path, const struct setting_list *pairs,
                               struct error *err)
{
    auto_json json_t *holder = json_object();
    if (json_put_pairs(holder, "metadata", pairs, "--metadata", err) < 0)
        return -1;

    auto_buffer struct buffer joined = { 0 };
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(holder, "metadata"), key, value) {
        buffer_puts(&joined, joined.len ? "&" : "");
        encode_twice(&joined, key);
        buffer_puts(&joined, "=");
        encode_twice(&joined, json_string_value(value));
    }
    rest_add_parameter(path, "metadata", joined.data);
    return 0;
}

static int run_list(struct call *call, struct error *err)
{
    const struct list_options *options = call->options;
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path, "/v2/sandboxes");
    rest_add_parameter(&path, "state", options->state);
    rest_add_parameter(&path, "template", options->template);
    rest_add_parameter(&path, "region", options->region);
    rest_add_parameter(&path, "created_by", options->created_by);
    rest_add_parameter(&path, "has_metadata", options->has);
    rest_add_parameter(&path, "lacks_metadata", options->lacks);
    if (add_metadata_filter(&path, &options->metadata, err) < 0)
        return -1;
    return print_list(call, path.data, columns, "no sandboxes", err);
}

static int run_get(struct call *call, struct error *err)
{
    auto_json json_t *sandbox = NULL;
    if (call_sandbox(call, "GET", "", NULL, &sandbox, err) < 0)
        return -1;
    if (call->json) {
        json_print(sandbox);
        return 0;
    }
    /* Terminals get shared and recorded. */
    json_object_del(sandbox, "envdAccessToken");
    json_object_del(sandbox, "trafficAccessToken");
    table_print_members(sandbox);
    return 0;
}

static int run_kill(struct call *call, UNUSED struct error *err)
{
    delete_each(call, "/sandboxes/", "sandboxID");
    return 0;
}

const struct verb verb_list = {
    .name = "list",
    .alias = "ls",
    .summary = "List sandboxes, newest first",
    .settings = list_settings,
    .options_size = sizeof(struct list_options),
    .run = run_list,
};

const struct verb verb_get = {
    .name = "get",
    ONE_SANDBOX,
    .summary = "Describe a sandbox",
    .run = run_get,
};

const struct verb verb_kill = {
    .name = "kill",
    .alias = "rm",
    .operands = "SANDBOX...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "End sandboxes, running or paused, and delete their files",
    .run = run_kill,
};
