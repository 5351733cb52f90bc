/* The audit trail and usage. */
#include "base/clock.h"
#include "verbs/common.h"

struct report_options {
    const char *tenant, *key_id, *action, *metadata_key, *since, *until;
};

#define OPTION(member) offsetof(struct report_options, member), .flag_only = true

static const struct setting audit_settings[] = {
    { "since", SETTING_TEXT, OPTION(since), .value_name = "TIME",
      .help = "From so long ago, such as 2h, or from an RFC 3339 time" },
    { "key", SETTING_TEXT, OPTION(key_id), .value_name = "ID", .help = "Only what this key did" },
    { "action", SETTING_TEXT, OPTION(action), .value_name = "NAME",
      .help = "Only one action, such as file.write, or one kind, such as file" },
    { 0 },
};

static const struct setting usage_settings[] = {
    { "by", SETTING_TEXT, OPTION(metadata_key), .value_name = "NAME",
      .help = "Group by this metadata key, not by API key" },
    { "since", SETTING_TEXT, OPTION(since), .value_name = "TIME",
      .help = "From so long ago, such as 7d, or from an RFC 3339 time; 30d by default" },
    { "until", SETTING_TEXT, OPTION(until), .value_name = "TIME", .help = "The same, for the end" },
    TENANT_FLAG(struct report_options),
    { 0 },
};

/* The flag and the parameter have the same name. */
static int add_time(struct buffer *path, const char *name, const char *text, struct error *err)
{
    int64_t ms;
    if (!text)
        return 0;
    /* A time first: Unix seconds would also pass for a duration. */
    if (time_parse(text, &ms, err) < 0) {
        if (duration_parse(text, &ms, err) < 0)
            return error_set(err, ERR_INVALID,
                             "--%s must be like 2h or 2030-01-31T12:00:00Z, not '%s'", name, text);
        ms = MAX(clock_unix_ms() - ms, 0);
    }
    rest_add_parameter(path, name, time_format(ms).text);
    return 0;
}

static int run_audit(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "TIME", "timestamp" },  { "KEY", "keyName" },     { "SANDBOX", "sandboxID" },
        { "ACTION", "action" },   { "OUTCOME", "outcome" }, { "MS", "durationMs" },
        { "SUBJECT", "subject" }, { "COMMAND", "command" }, { 0 },
    };
    const struct report_options *options = call->options;
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path, call->operand_count
                           ? rest_sandbox_path(call->client, call->operands[0], "/audit")
                           : "/audit");
    rest_add_parameter(&path, "keyID", options->key_id);
    rest_add_parameter(&path, "action", options->action);
    if (add_time(&path, "since", options->since, err) < 0)
        return -1;
    return print_list(call, path.data, columns, "nothing was recorded", err);
}

static void format_seconds(struct buffer *out, const json_t *value)
{
    buffer_printf(out, "%.1f", json_number_value(value));
}

static int run_usage(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "KEY", "keyID" },
        { "NAME", "keyName" },
        { "VALUE", "value" },
        { "SANDBOXES", "sandboxes" },
        { "SECONDS", "runningSeconds", format_seconds },
        { "VCPU-SECONDS", "vcpuSeconds", format_seconds },
        { "GIB-SECONDS", "gibSeconds", format_seconds },
        { "GPU-SECONDS", "gpuSeconds", format_seconds },
        { 0 },
    };
    const struct report_options *options = call->options;
    auto_buffer struct buffer path = { 0 };
    buffer_puts(&path, "/usage");
    rest_add_parameter(&path, "byMetadata", options->metadata_key);
    rest_add_parameter(&path, "tenant", options->tenant);

    auto_json json_t *report = NULL;
    if (add_time(&path, "since", options->since, err) < 0 ||
        add_time(&path, "until", options->until, err) < 0 ||
        rest_call(call->client, "GET", path.data, NULL, &report, err) < 0)
        return -1;
    if (call->json)
        json_print(report);
    else
        table_print(columns, json_object_get(report, "groups"), "nothing ran");
    return 0;
}

const struct verb verb_audit = {
    .name = "audit",
    .operands = "[SANDBOX]",
    .max_operands = 1,
    .summary = "Show who did what, to one sandbox or in the whole tenant",
    .settings = audit_settings,
    .options_size = sizeof(struct report_options),
    .run = run_audit,
};

const struct verb verb_usage = {
    .name = "usage",
    .summary = "Sum up vCPU-seconds and GiB-seconds",
    .settings = usage_settings,
    .options_size = sizeof(struct report_options),
    .run = run_usage,
};
