/* The routes for the audit trail, usage and counts of sandboxes. */
#include "admin/routes.h"
#include "e2b/routes.h"
#include "service/audit.h"
#include "service/summary.h"
#include "service/usage.h"

static json_t *view_record(const struct audit_record *record)
{
    const struct audit_entry *entry = &record->entry;
    const struct member members[] = {
        { "timestamp", json_of_time(record->mark.at_us / 1000) },
        { "keyID", json_of_text(entry->key_id) },
        { "keyName", json_of_text(record->key_name) },
        { "via", json_of_text(entry->via) },
        { "requestID", json_of_text(entry->request_id) },
        { "sandboxID", json_of_text(entry->sandbox_id) },
        { "action", json_of_text(entry->action) },
        { "subject", json_of_text(entry->subject) },
        { "command", json_of_text(entry->command) },
        { "outcome", record->outcome ? json_of_text(record->outcome) : json_null() },
        { "durationMs", record->outcome ? json_integer(record->duration_ms) : json_null() },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_audit(struct request *req, void *args, struct error *err)
{
    struct audit_list list;
    if (audit_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_record(&list.items[i]));
    return reply_page(req, items, list.next_token);
}

static json_t *seconds_of(int64_t duration_ms)
{
    return json_real((double)duration_ms / 1000);
}

static json_t *view_total(const struct usage_total *total, const char *group_member)
{
    const struct member members[] = {
        { group_member, total->group ? json_of_text(total->group) : json_null() },
        { "keyName", json_of_text(total->key_name) },
        { "sandboxes", json_integer(total->sandboxes) },
        { "runningSeconds", seconds_of(total->running_ms) },
        { "vcpuSeconds", seconds_of(total->vcpu_ms) },
        { "gpuSeconds", seconds_of(total->gpu_ms) },
        { "gibSeconds", seconds_of(total->gib_ms) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_usage(struct request *req, void *untyped, struct error *err)
{
    const struct usage_args *args = untyped;
    struct usage_report report;
    if (usage_report(&req->call, args, &report, err) < 0)
        return -1;
    json_t *groups = json_array();
    for (size_t i = 0; i < report.count; i++)
        json_array_append_new(
            groups, view_total(&report.totals[i], args->metadata_key ? "value" : "keyID"));
    return reply_json(req, 200,
                      json_pack("{so so so}", "since", json_of_time(report.since_ms), "until",
                                json_of_time(report.until_ms), "groups", groups));
}

static json_t *view_tally(const struct tally *tally, json_t *value)
{
    const struct member members[] = {
        { "value", value },
        { "sandboxes", json_integer(tally->sandboxes) },
        { "running", json_integer(tally->running) },
        { "paused", json_integer(tally->paused) },
        { "ended", json_integer(tally->ended) },
        { "kept", json_integer(tally->kept) },
        { "cpuCount", json_integer(tally->cpu_count) },
        { "memoryMB", json_integer(tally->memory_mib) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_summary(struct request *req, void *args, struct error *err)
{
    struct summary summary;
    if (sandbox_summarize(&req->call, args, &summary, err) < 0)
        return -1;
    json_t *groups = json_array(), *keys = json_array();
    for (size_t i = 0; i < summary.group_count; i++) {
        const struct tally *group = &summary.groups[i];
        json_t *value = group->value ? json_of_text(group->value) : json_null();
        json_array_append_new(groups, view_tally(group, value));
    }
    for (size_t i = 0; i < summary.key_count; i++)
        json_array_append_new(keys, json_of_text(summary.keys[i]));
    const struct member members[] = {
        { "total", view_tally(&summary.total, NULL) },
        { "groups", groups },
        { "groupCount", json_integer(summary.all_group_count) },
        { "metadataKeys", keys },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

const struct route report_routes[] = {
    { "GET", "/sandbox-summary", &summary_action, handle_summary, 200 },
    { "GET", "/sandboxes/{sandboxID}/audit", &sandbox_audit_action, handle_audit, 200 },
    { "GET", "/audit", &tenant_audit_action, handle_audit, 200 },
    { "GET", "/usage", &usage_action, handle_usage, 200 },
    { 0 },
};
