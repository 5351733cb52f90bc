/* The routes for building templates. */
#include "base/text.h"
#include "core/field_json.h"
#include "e2b/routes.h"
#include "e2b/views.h"
#include "service/build_file.h"
#include "service/build_start.h"

#define UPLOAD_PATH "/template-files/"

static json_t *view_build(const struct build_record *build)
{
    int64_t created_ms = build->created_us / 1000;
    const struct member members[] = {
        { "buildID", json_string(build->id) },
        { "status", json_string(build->status) },
        { "tags", json_of_list(build->tags) },
        { "cpuCount", json_integer(build->resources->cpu_count) },
        { "memoryMB", json_integer((json_int_t)build->resources->memory_mib) },
        { "diskSizeMB", json_integer((json_int_t)build->resources->disk_mib) },
        { "envdVersion", json_string(ENVD_VERSION) },
        { "createdAt", json_of_time(created_ms) },
        { "updatedAt", json_of_time(MAX(created_ms, build->finished_ms)) },
        { "finishedAt", build->finished_ms ? json_of_time(build->finished_ms) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *view_lines(const struct build_lines *lines)
{
    json_t *items = json_array();
    for (const struct build_line *line = lines->items; line < lines->items + lines->count; line++)
        json_array_append_new(items,
                              json_pack("{so ss ss so}", "timestamp", json_of_time(line->time_ms),
                                        "level", line->level, "step", line->step, "message",
                                        json_of_text(line->message)));
    return items;
}

static int handle_request(struct request *req, void *args, struct error *err)
{
    struct build build;
    if (build_request(&req->call, args, &build, err) < 0)
        return -1;
    const struct member members[] = {
        { "templateID", json_string(build.name.id) },
        { "buildID", json_string(build.record.id) },
        { "public", json_false() },
        { "names", json_pack("[s++]", req->call.caller.tenant_name, "/", build.name.name) },
        { "aliases", json_pack("[s]", build.name.name) },
        { "tags", json_of_list(build.record.tags) },
    };
    return reply_json(req, 202, json_of_members(members, ARRAY_LEN(members)));
}

/* ---- Files ---- */

static int handle_link(struct request *req, void *args, struct error *err)
{
    struct build_file_link link;
    const char *host = request_header(req, "Host");
    if (!host)
        return error_set(err, ERR_INVALID, "the upload's URL is made from the Host header");
    if (build_file_link(&req->call, args, &link, err) < 0)
        return -1;

    bool is_secure =
        request_is_secure(req) || text_equal(request_header(req, "X-Forwarded-Proto"), "https");
    const char *url = arena_printf(&req->arena, "%s://%s" UPLOAD_PATH "%s",
                                   is_secure ? "https" : "http", host, link.ticket);
    return reply_json(req, 201,
                      json_pack("{sb so}", "present", link.is_present, "url", json_of_text(url)));
}

static int write_upload(void *upload, const char *data, size_t len, struct error *err)
{
    return build_upload_write(upload, (struct bytes){ data, len }, err);
}

static int finish_upload(void *upload, struct request *req, struct error *err)
{
    return build_upload_finish(upload, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_upload(struct request *req, void *untyped, struct error *err)
{
    struct build_upload_args *args = untyped;
    /* The HTTP library refuses one that is no number. */
    const char *length = request_header(req, "Content-Length");
    args->announced_size = length ? strtoll(length, NULL, 10) : 0;
    struct build_upload *upload = build_upload_begin(&req->call, args, err);
    if (!upload)
        return -1;
    req->upload = (struct upload){ write_upload, finish_upload, upload };
    return 0;
}

/* ---- Starting and watching ---- */

static void release_json(void *value)
{
    json_decref(value);
}

/* Takes the member out of `object`, so that the rest can be decoded by a table. */
static json_t *take_array(struct arena *arena, json_t *object, const char *name, struct error *err)
{
    json_t *value = json_object_get(object, name);
    if (!json_is_object(object) || (value && !json_is_null(value) && !json_is_array(value))) {
        error_format(err, ERR_INVALID, "expected an object whose `%s` is an array", name);
        return NULL;
    }
    json_t *array = json_is_array(value) ? json_incref(value) : json_array();
    json_object_del(object, name);
    arena_defer(arena, release_json, array);
    return array;
}

static int decode_step(struct arena *arena, json_t *object, struct step_args *out,
                       struct error *err)
{
    const json_t *args = take_array(arena, object, "args", err);
    if (!args || fields_decode(step_fields, object, FOR_REST, arena, out, err) < 0 ||
        fields_check_required(step_fields, FOR_REST, out, err) < 0)
        return -1;

    out->args.items = ARENA_NEW(arena, const char *, json_array_size(args));
    for (; out->args.count < json_array_size(args); out->args.count++) {
        const json_t *arg = json_array_get(args, out->args.count);
        const char *text = out->args.items[out->args.count] = json_string_value(arg);
        if (!text || strlen(text) != json_string_length(arg))
            return error_set(err, ERR_INVALID, "args must hold strings without NUL");
    }
    return 0;
}

static int decode_recipe(struct request *req, struct recipe_args *out, struct error *err)
{
    struct arena *arena = &req->arena;
    json_t *body = json_parse(arena, (struct bytes){ buffer_text(&req->body), req->body.len }, err);
    const json_t *steps = body ? take_array(arena, body, "steps", err) : NULL;
    if (!steps || fields_decode(recipe_fields, body, FOR_REST, arena, out, err) < 0)
        return -1;
    out->step_count = json_array_size(steps);
    if (out->step_count > MAX_BUILD_STEPS)
        return error_set(err, ERR_INVALID, "a build can have at most %d steps", MAX_BUILD_STEPS);

    out->steps = ARENA_NEW(arena, struct step_args, out->step_count);
    for (size_t i = 0; i < out->step_count; i++) {
        if (decode_step(arena, json_array_get(steps, i), &out->steps[i], err) < 0)
            return error_wrap(err, "step %zu", i + 1);
    }
    return 0;
}

static int handle_start(struct request *req, void *untyped, struct error *err)
{
    struct build_start_args *args = untyped;
    if (decode_recipe(req, &args->recipe, err) < 0 || build_start(&req->call, args, err) < 0)
        return -1;
    return reply_empty(req, 202);
}

static int handle_status(struct request *req, void *args, struct error *err)
{
    struct build_status status;
    if (build_status(&req->call, args, &status, err) < 0)
        return -1;
    const struct build_record *build = &status.build.record;
    json_t *reason = NULL, *messages = json_array();
    if (build->failure)
        reason = json_pack("{so ss* so}", "message", json_of_text(build->failure), "step",
                           build->failed_step, "logEntries", view_lines(&status.failed_step_log));
    for (size_t i = 0; i < status.log.count; i++)
        json_array_append_new(messages, json_of_text(status.log.items[i].message));

    const struct member members[] = {
        { "templateID", json_string(status.build.name.id) },
        { "buildID", json_string(build->id) },
        { "status", json_string(build->status) },
        { "logs", messages },
        { "logEntries", view_lines(&status.log) },
        { "reason", reason },
    };
    return reply_json(req, 200, json_of_members(members, ARRAY_LEN(members)));
}

static int handle_list(struct request *req, void *args, struct error *err)
{
    struct build_list list;
    if (build_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(items, view_build(&list.items[i]));
    return reply_page(req, items, list.next_token);
}

static int handle_cancel(struct request *req, void *args, struct error *err)
{
    return build_cancel(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

#define TEMPLATE "/templates/{templateID}"

const struct route build_routes[] = {
    { "POST", "/v3/templates", &build_request_action, handle_request, 202 },
    { "GET", TEMPLATE "/files/{hash}", &build_file_link_action, handle_link, 201 },
    { "PUT", UPLOAD_PATH "{ticket}", &build_upload_action, handle_upload, 204, BODY_STREAMED },
    { "POST", "/v2" TEMPLATE "/builds/{buildID}", &build_start_action, handle_start, 202,
      BODY_WHOLE },
    { "GET", TEMPLATE "/builds/{buildID}/status", &build_status_action, handle_status, 200 },
    { "DELETE", TEMPLATE "/builds/{buildID}", &build_cancel_action, handle_cancel, 204 },
    { "GET", TEMPLATE "/builds", &build_list_action, handle_list, 200 },
    { 0 },
};
