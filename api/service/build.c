#include "service/build.h"

#include <inttypes.h>

#include "base/id.h"
#include "base/text.h"
#include "service/create_fields.h"
#include "service/lifecycle.h"
#include "service/name.h"
#include "service/type.h"

#define USUAL_LOG_LINES 100
#define MAX_LOG_LINES 1000
#define FAILED_STEP_LINES 100

#define AT(member) offsetof(struct build_request_args, member)

static const struct field request_fields[] = {
    { "name", FIELD_TEXT, AT(name), "The template's name, perhaps with a :tag.", "alias",
      .required = true },
    { "tags", FIELD_LIST, AT(tags), "Tags for the build; `default` if it gets none.",
      .max = MAX_TAGS },
    { "type", FIELD_TEXT, AT(type), "The size of the build and of its sandboxes." },
    { "runtime", FIELD_CHOICE, AT(runtime), "The runtime of the build and of its sandboxes.",
      .choices = runtime_names },
    { "cpuCount", FIELD_INT, AT(cpu_count), "In place of the type's.", .min = 1, .max = INT32_MAX },
    { "memoryMB", FIELD_INT, AT(memory_mib), "In place of the type's.", .min = MIN_MEMORY_MIB,
      .max = INT32_MAX },
    { "minFreeDiskMb", FIELD_INT, AT(min_free_disk_mib), "Added to the type's disk.",
      .max = INT32_MAX },
    { "maxCpuCount", FIELD_UNBUILT },
    { "maxMemoryMB", FIELD_UNBUILT },
    { 0 },
};

static const struct field status_fields[] = {
    TEMPLATE_FIELD(struct build_args),
    BUILD_ID_FIELD(struct build_args),
    { "logsOffset", FIELD_INT, offsetof(struct build_args, logs_offset),
      "How many lines of the log to skip.", .max = INT32_MAX },
    { "limit", FIELD_INT, offsetof(struct build_args, limit),
      "The most lines to return; 100 by default.", .max = MAX_LOG_LINES },
    { 0 },
};

static const struct field cancel_fields[] = {
    TEMPLATE_FIELD(struct build_args),
    BUILD_ID_FIELD(struct build_args),
    { 0 },
};

static const struct field list_fields[] = {
    TEMPLATE_FIELD(struct build_list_args),
    { "statuses", FIELD_LIST, offsetof(struct build_list_args, statuses),
      "Only those that are waiting, building, ready or error.", .max = 4 },
    { "tags", FIELD_LIST, offsetof(struct build_list_args, tags), "Only those with one of these.",
      .max = MAX_TAGS },
    PAGE_FIELDS(offsetof(struct build_list_args, page)),
    { 0 },
};

const struct action build_request_action = {
    "build.request",
    "Ask for a new build of a template, which is made if need be.",
    SCOPE_TEMPLATE_WRITE,
    request_fields,
    sizeof(struct build_request_args),
};
const struct action build_status_action = {
    "build.status", "Get a build's status and log.", SCOPE_SANDBOX_READ,
    status_fields,  sizeof(struct build_args),
};
const struct action build_list_action = {
    "build.list",
    "List a template's builds, newest first.",
    SCOPE_SANDBOX_READ,
    list_fields,
    sizeof(struct build_list_args),
};
const struct action build_cancel_action = {
    "build.cancel", "Stop a build.", SCOPE_TEMPLATE_WRITE, cancel_fields, sizeof(struct build_args),
};

int build_check_caller(const struct caller *caller, struct error *err)
{
    if (!caller_has(caller, SCOPE_SANDBOX_CREATE) || !caller_has(caller, SCOPE_EXEC))
        return error_set(err, ERR_FORBIDDEN, "a build also needs the scopes %s and %s",
                         scope_name(SCOPE_SANDBOX_CREATE), scope_name(SCOPE_EXEC));
    return caller_check_sandbox(caller, SCOPE_SANDBOX_CREATE, NULL, caller->key_id, err);
}

int build_find(struct call *call, const char *template_ref, const char *build_id, struct build *out,
               struct error *err)
{
    if (tag_find_name(call, template_ref, &out->name, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_build_find(db, out->name.id, build_id, call->arena, &out->record, err) : -1;
}

/* ---- Asking for one ---- */

static const char *new_uuid(struct arena *arena)
{
    char digits[31];
    random_hex(digits, sizeof digits - 1);
    return arena_printf(arena, "%.8s-%.4s-4%.3s-8%.3s-%.12s", digits, digits + 8, digits + 12,
                        digits + 15, digits + 18);
}

static int choose_size(struct call *call, const struct build_request_args *args,
                       struct build_record *build, struct error *err)
{
    struct type_list types;
    build->type = args->type ? args->type : DEFAULT_TYPE;
    if (type_list(call, &types, err) < 0 ||
        type_check_offered(&types, args->cpu_count.value, args->memory_mib.value, err) < 0)
        return -1;
    const struct sandbox_type *type = type_pick(&types, build->type, err);
    if (!type)
        return -1;

    uint64_t most_disk_mib = 0;
    for (size_t i = 0; i < types.count; i++)
        most_disk_mib = MAX(most_disk_mib, types.items[i].resources.disk_mib);
    Control__Resources *size = arena_memdup(call->arena, &type->resources, sizeof *size);
    if (size->disk_mib + args->min_free_disk_mib.value > most_disk_mib)
        return error_set(err, ERR_INVALID, "minFreeDiskMb can be at most %" PRIu64,
                         most_disk_mib - size->disk_mib);
    size->cpu_count = VALUE_OR(args->cpu_count, size->cpu_count);
    size->memory_mib = VALUE_OR(args->memory_mib, (int64_t)size->memory_mib);
    size->disk_mib += args->min_free_disk_mib.value;
    build->resources = size;
    return 0;
}

int build_request(struct call *call, const struct build_request_args *args, struct build *out,
                  struct error *err)
{
    const struct caller *caller = &call->caller;
    struct template_name name;
    if (build_check_caller(caller, err) < 0 || template_name_new(call, args->name, &name, err) < 0)
        return -1;
    const char *first_tag = name.tag ? name.tag : args->tags.count ? NULL : DEFAULT_TAG;

    struct build_record *build = &out->record;
    out->name =
        (struct name_record){ arena_strdup(call->arena, id_new().text), name.name, caller->key_id };
    *build = (struct build_record){
        .id = new_uuid(call->arena),
        .tenant_id = caller->tenant_id,
        .region = call_region(call),
        .tags = tags_join(call->arena, first_tag, &args->tags, err),
        .runtime = args->runtime.set ? runtime_names[args->runtime.value] : "",
        .created_by = caller->key_id,
    };
    if (!build->tags || choose_size(call, args, build, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        template_check_tags_free(call, db, name.name, build->tags, err) < 0 ||
        store_name_ensure(db, build->tenant_id, build->region, &out->name, call->arena, err) < 0 ||
        caller_check_made(caller, name.name, out->name.created_by, err) < 0)
        return -1;
    build->name_id = out->name.id;
    if (store_build_insert(db, build, err) < 0 || call_audit(call, db, NULL, args->name, err) < 0)
        return -1;
    return store_commit(db, err);
}

/* ---- Watching ---- */

int build_status(struct call *call, const struct build_args *args, struct build_status *out,
                 struct error *err)
{
    /* The status is read first, so that a final one never comes with a log that is not. */
    *out = (struct build_status){ 0 };
    const struct build_record *build = &out->build.record;
    if (build_find(call, args->template_ref, args->build_id, &out->build, err) < 0 ||
        caller_check_made(&call->caller, args->build_id, build->created_by, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_build_log(db, build->id, args->logs_offset.value,
                               VALUE_OR(args->limit, USUAL_LOG_LINES), call->arena, &out->log, err))
        return -1;
    if (!build->failed_step)
        return 0;
    return store_build_log_tail(db, build->id, build->failed_step, FAILED_STEP_LINES, call->arena,
                                &out->failed_step_log, err);
}

static int check_statuses(const struct texts *statuses, struct error *err)
{
    for (size_t i = 0; i < statuses->count; i++) {
        const char *status = statuses->items[i];
        if (!text_equal(status, "waiting") && !text_equal(status, "building") &&
            !text_equal(status, "ready") && !text_equal(status, "error"))
            return error_set(err, ERR_INVALID,
                             "a status is waiting, building, ready or error, not '%s'", status);
    }
    return 0;
}

static const char *without_dashes(struct arena *arena, const char *uuid)
{
    char *digits = arena_alloc(arena, strlen(uuid) + 1);
    for (size_t len = 0; *uuid; uuid++) {
        if (*uuid != '-')
            digits[len++] = *uuid;
    }
    return digits;
}

int build_list(struct call *call, const struct build_list_args *args, struct build_list *out,
               struct error *err)
{
    struct name_record name;
    struct page page = { 0 };
    if (check_statuses(&args->statuses, err) < 0 || page_begin(&args->page, &page, err) < 0 ||
        tag_find_name(call, args->template_ref, &name, err) < 0)
        return -1;

    const struct build_filter filter = { name.id, args->statuses.items, args->tags.items,
                                         args->statuses.count, args->tags.count };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_builds_list(db, &filter, &page, call->arena, &out->items, &out->count, err))
        return -1;
    out->next_token = NULL;
    if (page_trim(&page, &out->count)) {
        const struct build_record *last = &out->items[out->count - 1];
        struct position position = { last->created_us, without_dashes(call->arena, last->id) };
        out->next_token = page_token(call->arena, position);
    }
    return 0;
}

int build_cancel(struct call *call, const struct build_args *args, struct error *err)
{
    struct build build;
    if (build_find(call, args->template_ref, args->build_id, &build, err) < 0)
        return -1;
    if (!text_equal(build.record.status, "building"))
        return error_set(err, ERR_CONFLICT, "build '%s' is not running: its status is %s",
                         build.record.id, build.record.status);
    return sandbox_kill(call, &(struct sandbox_args){ build.record.sandbox_id }, err);
}
