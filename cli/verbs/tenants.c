#include "base/text.h"
#include "base/written.h"
#include "verbs/common.h"

#define LIFTED (-1)

struct tenant_options {
    const char *running, *paused, *cpus, *memory_mib, *snapshot_bytes, *gpus, *timeout;
    const char *audit_commands;
};

#define OPTION(member) offsetof(struct tenant_options, member), .flag_only = true

static const struct setting settings[] = {
    { "max-running", SETTING_TEXT, OPTION(running), .value_name = "N",
      .help = "Running sandboxes. The value none lifts any of these quotas" },
    { "max-paused", SETTING_TEXT, OPTION(paused), .value_name = "N", .help = "Paused sandboxes" },
    { "max-cpus", SETTING_TEXT, OPTION(cpus), .value_name = "N",
      .help = "CPUs of all running sandboxes" },
    { "max-memory", SETTING_TEXT, OPTION(memory_mib), .value_name = "MIB",
      .help = "Memory that sandboxes hold" },
    { "max-snapshot-bytes", SETTING_TEXT, OPTION(snapshot_bytes), .value_name = "SIZE",
      .help = "Size of all snapshots" },
    { "max-gpus", SETTING_TEXT, OPTION(gpus), .value_name = "N", .help = "GPUs of all sandboxes" },
    { "max-timeout", SETTING_TEXT, OPTION(timeout), .value_name = "TIME",
      .help = "The longest timeout" },
    { "audit-commands", SETTING_TEXT, OPTION(audit_commands), .value_name = "on|off",
      .help = "Whether the audit trail keeps whole command lines" },
    { 0 },
};

static int put_size(json_t *quotas, const char *member, const char *text, int64_t unit_bytes,
                    const char *flag, struct error *err)
{
    int64_t size;
    if (!text || text_equal(text, "none"))
        return put_limit(quotas, member, text, LIFTED, flag, err);
    if (written_size(text, unit_bytes, &size, err) < 0)
        return error_wrap(err, "%s", flag);
    json_object_set_new(quotas, member, json_integer(size));
    return 0;
}

static int put_quotas(json_t *quotas, const struct tenant_options *options, struct error *err)
{
    if (put_limit(quotas, "running", options->running, LIFTED, "--max-running", err) < 0 ||
        put_limit(quotas, "paused", options->paused, LIFTED, "--max-paused", err) < 0 ||
        put_limit(quotas, "cpuCount", options->cpus, LIFTED, "--max-cpus", err) < 0 ||
        put_limit(quotas, "gpuCount", options->gpus, LIFTED, "--max-gpus", err) < 0 ||
        put_size(quotas, "memoryMB", options->memory_mib, MIB, "--max-memory", err) < 0 ||
        put_size(quotas, "snapshotBytes", options->snapshot_bytes, 1, "--max-snapshot-bytes", err) <
            0)
        return -1;
    if (text_equal(options->timeout, "none"))
        return put_limit(quotas, "timeoutSeconds", "none", LIFTED, "--max-timeout", err);
    return put_duration(quotas, "timeoutSeconds", options->timeout, "--max-timeout", err);
}

static int put_options(json_t *body, const struct tenant_options *options, struct error *err)
{
    bool audits;
    if (options->audit_commands) {
        if (!text_to_bool(options->audit_commands, &audits))
            return error_set(err, ERR_INVALID, "--audit-commands must be on or off");
        json_object_set_new(body, "auditCommands", json_boolean(audits));
    }
    json_object_set_new(body, "quotas", json_object());
    return put_quotas(json_object_get(body, "quotas"), options, err);
}

static void print_tenant(json_t *tenant)
{
    static const struct column columns[] = {
        { "QUOTA", "name" },
        { "USED", "used" },
        { "LIMIT", "limit" },
        { 0 },
    };
    auto_json json_t *rows = json_array();
    const char *name;
    json_t *limit, *used = json_object_get(tenant, "used");
    json_object_foreach (json_object_get(tenant, "quotas"), name, limit)
        json_array_append_new(
            rows,
            json_pack("{ss sO* so}", "name", name, "used", json_object_get(used, name), "limit",
                      json_is_null(limit) ? json_string("none") : json_incref(limit)));

    json_object_del(tenant, "quotas");
    json_object_del(tenant, "used");
    table_print_members(tenant);
    putchar('\n');
    table_print(columns, rows, "no quotas");
}

static int exchange(const struct call *call, const char *method, const char *path,
                    const json_t *body, struct error *err)
{
    auto_json json_t *tenant = NULL;
    if (rest_call(call->client, method, path, body, &tenant, err) < 0)
        return -1;
    if (call->json)
        json_print(tenant);
    else
        print_tenant(tenant);
    return 0;
}

static const char *path_of(const struct call *call)
{
    return call->operand_count ? rest_path(call->client, "/tenants/", call->operands[0], "")
                               : "/tenant";
}

static int run_create(struct call *call, struct error *err)
{
    auto_json json_t *body = json_object();
    if (json_put_text(body, "name", call->operands[0], "the name", err) < 0 ||
        put_options(body, call->options, err) < 0)
        return -1;
    return exchange(call, "POST", "/tenants", body, err);
}

static int run_get(struct call *call, struct error *err)
{
    return exchange(call, "GET", path_of(call), NULL, err);
}

static int run_update(struct call *call, struct error *err)
{
    auto_json json_t *body = json_object();
    if (put_options(body, call->options, err) < 0)
        return -1;
    return exchange(call, "PATCH", path_of(call), body, err);
}

static int run_delete(struct call *call, UNUSED struct error *err)
{
    delete_each(call, "/tenants/", "name");
    return 0;
}

static int run_list(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "ID", "tenantID" },
        { "NAME", "name" },
        { "MADE", "createdAt", table_relative_time },
        { 0 },
    };
    return print_list(call, "/tenants", columns, "no tenants", err);
}

const struct verb verb_tenant_create = {
    .name = "tenant create",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Add a tenant\nThen give it a key: paddock key create --tenant NAME --preset admin",
    .settings = settings,
    .options_size = sizeof(struct tenant_options),
    .run = run_create,
};

const struct verb verb_tenant_list = {
    .name = "tenant list",
    .alias = "tenant ls",
    .summary = "List all tenants",
    .run = run_list,
};

const struct verb verb_tenant_get = {
    .name = "tenant get",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Show a tenant, by default your own, and its quotas",
    .run = run_get,
};

const struct verb verb_tenant_update = {
    .name = "tenant update",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Change a tenant's quotas or settings",
    .settings = settings,
    .options_size = sizeof(struct tenant_options),
    .run = run_update,
};

const struct verb verb_tenant_delete = {
    .name = "tenant delete",
    .operands = "NAME...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete tenants that have no sandboxes, with their keys and snapshots",
    .run = run_delete,
};
