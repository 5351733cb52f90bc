#include "service/template.h"

#include "base/recipe.h"
#include "base/text.h"
#include "service/name.h"
#include "service/region.h"
#include "service/sandbox.h"
#include "store/cluster.h"
#include "store/tags.h"

#define AT(member) offsetof(struct template_list_args, member)

static const struct field template_list_fields[] = {
    PAGE_FIELDS(AT(page)),
    { 0 },
};

static const struct field snapshot_list_fields[] = {
    { "sandbox_id", FIELD_TEXT, AT(sandbox_id), "Only those of this sandbox.",
      .rest_name = "sandboxID" },
    { "name", FIELD_TEXT, AT(name), "Only those of this name or id." },
    PAGE_FIELDS(AT(page)),
    { 0 },
};

static const struct field template_fields[] = {
    TEMPLATE_FIELD(struct template_args),
    { 0 },
};

const struct action template_list_action = {
    "template.list",
    "List the templates and snapshots that sandboxes can start from.",
    SCOPE_SANDBOX_READ,
    template_list_fields,
    sizeof(struct template_list_args),
};
const struct action snapshot_list_action = {
    "snapshot.list",      "List your snapshots, newest first.", SCOPE_SANDBOX_READ,
    snapshot_list_fields, sizeof(struct template_list_args),
};
const struct action template_get_action = {
    "template.get",
    "Say whether a template or snapshot exists.",
    SCOPE_SANDBOX_READ,
    template_fields,
    sizeof(struct template_args),
};
const struct action template_delete_action = {
    "template.delete",
    "Delete a template or snapshot. Sandboxes made from it go on.",
    SCOPE_TEMPLATE_WRITE,
    template_fields,
    sizeof(struct template_args),
};

static int refuse_unknown(const char *reference, struct error *err)
{
    if (recipe_exists(reference))
        return error_set(err, ERR_NOT_FOUND,
                         "template '%s' was not found, as it is not built yet: run "
                         "`sudo paddock template build %s` on a node",
                         reference, reference);
    return error_set(err, ERR_NOT_FOUND, "template '%s' was not found", reference);
}

int template_name_parse(struct call *call, const char *reference, struct template_name *out,
                        struct error *err)
{
    char *rest = arena_strdup(call->arena, reference);
    if (strchr(rest, '/') && !text_equal(strsep(&rest, "/"), call->caller.tenant_name))
        return refuse_unknown(reference, err);
    out->name = strsep(&rest, ":");
    out->tag = rest;
    return 0;
}

int template_name_new(struct call *call, const char *given, struct template_name *out,
                      struct error *err)
{
    if (template_name_parse(call, given, out, err) < 0)
        return error_set(err, ERR_INVALID, "name can begin only with your own team, %s/",
                         call->caller.tenant_name);
    if (name_check_word("name", out->name, err) < 0)
        return -1;
    return out->tag ? name_check_word("a name's tag", out->tag, err) : 0;
}

int template_check_tags_free(struct call *call, struct store *db, const char *name,
                             const char *tags, struct error *err)
{
    const struct caller *caller = &call->caller;
    if (!name || !caller_is_confined(caller))
        return 0;
    for (char *rest = arena_strdup(call->arena, tags); rest;) {
        struct template_record holder;
        int found = store_template_find(db, caller->tenant_id, call_region(call), name,
                                        strsep(&rest, ","), call->arena, &holder, err);
        if (found < 0 ? err->code != ERR_NOT_FOUND
                      : caller_check_made(caller, name, holder.created_by, err) < 0)
            return -1;
    }
    return 0;
}

const char *template_reference(struct call *call, const struct template_record *record)
{
    if (text_equal(record->tenant_id, SYSTEM_TENANT))
        return record->name;
    if (!record->name)
        return arena_printf(call->arena, "%s:%s", record->id, record->tag);
    return arena_printf(call->arena, "%s/%s:%s", call->caller.tenant_name, record->name,
                        record->tag);
}

const char *template_type(const struct template_record *record)
{
    return record->type ? record->type : *record->image->type ? record->image->type : DEFAULT_TYPE;
}

/* A snapshot holds a sandbox's files, so a key for one sandbox sees only those that it made. */
static const char *snapshot_maker(const struct caller *caller)
{
    return caller->limits.sandbox_name ? caller->key_id : NULL;
}

int template_find(struct call *call, const char *reference, struct template_record *out,
                  struct error *err)
{
    struct template_name name;
    if (template_name_parse(call, reference, &name, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    if (store_template_find(db, call->caller.tenant_id, call_region(call), name.name,
                            name.tag ? name.tag : DEFAULT_TAG, call->arena, out, err) < 0)
        return err->code == ERR_NOT_FOUND ? refuse_unknown(reference, err) : -1;

    const char *maker = snapshot_maker(&call->caller);
    bool is_hidden = maker && out->source_sandbox_id && !text_equal(out->created_by, maker);
    return is_hidden ? refuse_unknown(reference, err) : 0;
}

int template_check_region(struct call *call, const struct template_record *record,
                          const char *region, struct error *err)
{
    if (text_equal(record->region, region))
        return 0;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    int is_shared = db ? store_regions_share_storage(db, record->region, region, err) : -1;
    if (is_shared != 0)
        return MIN(is_shared, 0);
    return error_set(err, ERR_CONFLICT, "template '%s' is kept in region %s: use api.%s",
                     template_reference(call, record), record->region,
                     region_domain(call, record->region));
}

int template_config(struct call *call, const struct template_record *record, Stored__Config *out,
                    struct error *err)
{
    if (record->sealed_config.len) {
        const Stored__Config *saved =
            keyring_open(&call->app->keyring, record->artifact_id, record->sealed_config,
                         &stored__config__descriptor, call->arena, err);
        if (!saved)
            return -1;
        *out = *saved;
        return 0;
    }
    stored__config__init(out);
    out->n_env = record->image->n_env;
    out->env = record->image->env;
    out->user = record->image->user;
    out->workdir = record->image->workdir;
    return 0;
}

static int list(struct call *call, struct template_filter filter, const struct page_args *args,
                struct template_list *out, struct error *err)
{
    filter.tenant_id = call->caller.tenant_id;
    filter.snapshot_maker = snapshot_maker(&call->caller);
    filter.region = call_region(call);
    struct page page = { 0 };
    if (page_begin(args, &page, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_templates_list(db, &filter, &page, call->arena, &out->items, &out->count, err))
        return -1;
    out->next_token = NULL;
    if (page_trim(&page, &out->count)) {
        const struct template_record *last = &out->items[out->count - 1];
        out->next_token = page_token(call->arena, (struct position){ last->created_us, last->id });
    }
    return 0;
}

int template_list(struct call *call, const struct template_list_args *args,
                  struct template_list *out, struct error *err)
{
    return list(call, (struct template_filter){ 0 }, &args->page, out, err);
}

int snapshot_list(struct call *call, const struct template_list_args *args,
                  struct template_list *out, struct error *err)
{
    /* A snapshot may outlive all memory of its sandbox, so an unknown id is still a filter. */
    struct sandbox source = { .id = args->sandbox_id };
    if (source.id && sandbox_recall(call, source.id, &source, err) < 0 &&
        err->code != ERR_NOT_FOUND)
        return -1;

    struct template_name name = { 0 };
    if (args->name && template_name_parse(call, args->name, &name, err) < 0)
        name.name = args->name; /* matches nothing: no name holds a slash */

    struct template_filter filter = {
        .snapshots_only = true,
        .source_sandbox_id = source.id,
        .id_or_name = name.name,
        .tag = name.tag,
    };
    return list(call, filter, &args->page, out, err);
}

/* Returns 1 if the reference has no tag and names a template that the tenant builds, 0, or -1. */
static int delete_built_name(struct call *call, const char *reference, struct error *err)
{
    struct template_name given;
    struct name_record name;
    if (template_name_parse(call, reference, &given, err) < 0)
        return -1;
    if (given.tag)
        return 0;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_name_find(db, call->caller.tenant_id, given.name, call->arena, &name, err) < 0)
        return db && err->code == ERR_NOT_FOUND ? 0 : -1;
    if (caller_check_made(&call->caller, reference, name.created_by, err) < 0 ||
        store_begin(db, err) < 0 || store_name_delete(db, name.id, err) < 0 ||
        call_audit(call, db, NULL, reference, err) < 0 || store_commit(db, err) < 0)
        return -1;
    return 1;
}

int template_delete(struct call *call, const struct template_args *args, struct error *err)
{
    int deleted = delete_built_name(call, args->template_ref, err);
    if (deleted != 0)
        return MIN(deleted, 0);

    struct template_record record;
    if (template_find(call, args->template_ref, &record, err) < 0)
        return -1;
    if (text_equal(record.tenant_id, SYSTEM_TENANT))
        return error_set(err, ERR_FORBIDDEN, "template '%s' is built in", record.name);
    if (caller_check_made(&call->caller, args->template_ref, record.created_by, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, args->template_ref, err) < 0)
        return -1;
    return store_template_delete(db, call->caller.tenant_id, record.id, err);
}
