/* The routes for templates and snapshots. */
#include "base/text.h"
#include "e2b/routes.h"
#include "e2b/views.h"
#include "service/snapshot.h"
#include "service/tag.h"
#include "service/type.h"

static json_t *names_of(struct call *call, const struct template_record *record)
{
    return record->name ? json_pack("[o]", json_of_text(template_reference(call, record)))
                        : json_array();
}

static json_t *view_snapshot(struct call *call, const struct template_record *record)
{
    const Control__Artifact *artifact = record->artifact;
    const struct member members[] = {
        { "snapshotID", json_of_text(template_reference(call, record)) },
        { "names", names_of(call, record) },
        { "sandboxID", json_string(record->source_sandbox_id) },
        { "createdAt", json_of_time(record->created_us / 1000) },
        { "memory", json_boolean(artifact->has_memory) },
        { "sizeBytes", json_integer((json_int_t)artifact->size_bytes) },
        { "type", json_string(template_type(record)) },
        { "runtime", json_of_text(artifact->runtime) },
        { "runtimeVersion", json_of_text(artifact->runtime_version) },
        { "format", json_integer(artifact->format) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

/* The SDKs want a UUID for a build; an artifact's id makes a stable one. */
static json_t *build_id_of(struct arena *arena, const char *artifact_id)
{
    const uint8_t *b = digest_of(arena, artifact_id).data;
    return json_sprintf("%02x%02x%02x%02x-%02x%02x-4%x%02x-8%x%02x-%02x%02x%02x%02x%02x%02x", b[0],
                        b[1], b[2], b[3], b[4], b[5], b[6] & 15, b[7], b[8] & 15, b[9], b[10],
                        b[11], b[12], b[13], b[14], b[15]);
}

static json_t *view_template(struct call *call, const struct template_record *record,
                             const struct type_list *types)
{
    const struct sandbox_type *type =
        record->type ? NULL : type_pick(types, template_type(record), &(struct error){ 0 });
    const Control__Resources *size = type ? &type->resources : record->resources;
    const char *runtime = record->artifact->runtime;
    const struct member members[] = {
        { "templateID", json_string(record->public_id) },
        { "names", names_of(call, record) },
        { "aliases", record->name ? json_pack("[o]", json_of_text(record->name)) : json_array() },
        { "description", json_of_text(record->image->description) },
        { "public", json_boolean(text_equal(record->tenant_id, SYSTEM_TENANT)) },
        { "type", json_of_text(template_type(record)) },
        { "runtime", *runtime ? json_of_text(runtime) : NULL },
        { "cpuCount", json_integer(size->cpu_count) },
        { "memoryMB", json_integer((json_int_t)size->memory_mib) },
        { "diskSizeMB", json_integer((json_int_t)size->disk_mib) },
        { "buildID", record->build_id ? json_string(record->build_id)
                                      : build_id_of(call->arena, record->artifact_id) },
        { "buildStatus", json_string("ready") },
        { "buildCount", json_integer(1) },
        { "createdAt", json_of_time(record->created_us / 1000) },
        { "updatedAt", json_of_time(record->created_us / 1000) },
        { "envdVersion", json_string(ENVD_VERSION) },
        /* Required by the SDKs, and not tracked. */
        { "createdBy", json_null() },
        { "lastSpawnedAt", json_null() },
        { "spawnCount", json_integer(0) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static int handle_templates(struct request *req, void *args, struct error *err)
{
    struct template_list list;
    struct type_list types;
    if (template_list(&req->call, args, &list, err) < 0 || type_list(&req->call, &types, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_template(&req->call, &list.items[i], &types));
    return reply_page(req, items, list.next_token);
}

static int handle_summary(struct request *req, void *args, struct error *err)
{
    struct call *call = &req->call;
    struct template_summary summary;
    struct type_list types;
    if (template_summarize(call, args, &summary, err) < 0 || type_list(call, &types, err) < 0)
        return -1;
    json_t *build = summary.usual ? view_template(call, summary.usual, &types) : NULL;
    if (build)
        json_object_set_new(build, "status", json_string("ready"));
    const char *team = summary.is_built_in ? "" : call->caller.tenant_name;
    const struct member members[] = {
        { "templateID", json_string(summary.id) },
        { "names",
          summary.name ? json_pack("[s++]", team, *team ? "/" : "", summary.name) : json_array() },
        { "public", json_boolean(summary.is_built_in) },
        { "isDefault", json_boolean(summary.is_built_in) },
        { "buildStatus", json_string(summary.history.latest_status) },
        { "buildCount", json_integer(summary.history.build_count) },
        { "defaultBuild", build },
        { "createdAt", json_of_time(summary.history.created_ms) },
        { "updatedAt", json_of_time(summary.history.updated_ms) },
        { "createdBy", json_null() },
        { "lastSpawnedAt", json_null() },
        { "spawnCount", json_integer(0) },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static int handle_alias(struct request *req, void *untyped, struct error *err)
{
    const struct template_args *args = untyped;
    struct template_record record;
    if (template_find(&req->call, args->template_ref, &record, err) < 0)
        return -1;
    return reply_json(req, 200,
                      json_pack("{ss sb}", "templateID", record.public_id, "public",
                                text_equal(record.tenant_id, SYSTEM_TENANT)));
}

static int handle_delete(struct request *req, void *args, struct error *err)
{
    return template_delete(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_snapshot(struct request *req, void *args, struct error *err)
{
    struct template_record record;
    if (snapshot_create(&req->call, args, &record, err) < 0)
        return -1;
    return reply_json(req, 201, view_snapshot(&req->call, &record));
}

static int handle_snapshots(struct request *req, void *args, struct error *err)
{
    struct template_list list;
    if (snapshot_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_snapshot(&req->call, &list.items[i]));
    return reply_page(req, items, list.next_token);
}

const struct route template_routes[] = {
    { "GET", "/templates", &template_list_action, handle_templates, 200 },
    { "GET", "/v2/templates", &template_list_action, handle_templates, 200 },
    { "GET", "/v2/templates/{templateID}", &template_get_action, handle_summary, 200 },
    { "GET", "/templates/aliases/{templateID}", &template_get_action, handle_alias, 200 },
    { "DELETE", "/templates/{templateID}", &template_delete_action, handle_delete, 204 },
    { "POST", "/sandboxes/{sandboxID}/snapshots", &snapshot_create_action, handle_snapshot, 201 },
    { "GET", "/snapshots", &snapshot_list_action, handle_snapshots, 200 },
    { 0 },
};
