#include "service/tag.h"

#include "base/text.h"
#include "service/name.h"

#define AT(member) offsetof(struct tag_args, member)

static const struct field assign_fields[] = {
    { "target", FIELD_TEXT, AT(template_ref), "The build, as name:tag or name:buildID.",
      .required = true },
    { "tags", FIELD_LIST, AT(tags), "The tags to move to it.", .max = MAX_TAGS, .required = true },
    { 0 },
};

static const struct field remove_fields[] = {
    { "name", FIELD_TEXT, AT(template_ref), "The template's name or id.", .required = true },
    { "tags", FIELD_LIST, AT(tags), "The tags to remove.", .max = MAX_TAGS, .required = true },
    { 0 },
};

static const struct field list_fields[] = {
    TEMPLATE_FIELD(struct tag_args),
    { 0 },
};

const struct action tag_assign_action = {
    "template.tag",          "Give tags to a template's build.",
    SCOPE_TEMPLATE_WRITE,    assign_fields,
    sizeof(struct tag_args),
};
const struct action tag_remove_action = {
    "template.untag", "Remove tags of a template.", SCOPE_TEMPLATE_WRITE,
    remove_fields,    sizeof(struct tag_args),
};
const struct action tag_list_action = {
    "template.tags", "List a template's tags.", SCOPE_SANDBOX_READ,
    list_fields,     sizeof(struct tag_args),
};

int tag_find_name(struct call *call, const char *reference, struct name_record *out,
                  struct error *err)
{
    struct template_name name;
    if (template_name_parse(call, reference, &name, err) < 0)
        return -1;
    if (name.tag)
        return error_set(err, ERR_INVALID, "name the template without a tag here, as '%s'",
                         name.name);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_name_find(db, call->caller.tenant_id, name.name, call->arena, out, err) < 0)
        return -1;
    if (call->action->scope != SCOPE_TEMPLATE_WRITE)
        return 0;
    return caller_check_made(&call->caller, reference, out->created_by, err);
}

int template_summarize(struct call *call, const struct template_args *args,
                       struct template_summary *out, struct error *err)
{
    struct name_record name;
    bool is_built = tag_find_name(call, args->template_ref, &name, err) == 0;
    if (!is_built && err->code != ERR_NOT_FOUND)
        return -1;
    struct template_record *usual = ARENA_NEW(call->arena, struct template_record, 1);
    if (template_find(call, is_built ? name.id : args->template_ref, usual, err) < 0) {
        if (!is_built || err->code != ERR_NOT_FOUND)
            return -1;
        usual = NULL;
    }
    if (!is_built) {
        int64_t made_ms = usual->created_us / 1000;
        *out = (struct template_summary){ usual->public_id,
                                          usual->name,
                                          text_equal(usual->tenant_id, SYSTEM_TENANT),
                                          { 1, "ready", made_ms, made_ms },
                                          usual };
        return 0;
    }
    *out = (struct template_summary){ name.id, name.name, .usual = usual };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_name_history(db, name.id, call->arena, &out->history, err) : -1;
}

const char *tags_join(struct arena *arena, const char *first, const struct texts *tags,
                      struct error *err)
{
    auto_buffer struct buffer joined = { 0 };
    for (size_t i = first ? 0 : 1; i <= tags->count; i++) {
        const char *tag = i == 0 ? first : tags->items[i - 1];
        if (i > 0 && text_equal(tag, first))
            continue;
        if (name_check_word("a tag", tag, err) < 0)
            return NULL;
        buffer_printf(&joined, "%s%s", joined.len ? "," : "", tag);
    }
    return arena_strdup(arena, buffer_text(&joined));
}

int tag_assign(struct call *call, const struct tag_args *args, const char **build_id,
               struct error *err)
{
    struct template_record target;
    const char *tags = tags_join(call->arena, NULL, &args->tags, err);
    if (!tags || template_find(call, args->template_ref, &target, err) < 0)
        return -1;
    if (!target.build_id)
        return error_set(err, ERR_INVALID, "'%s' was not built by you, so it takes no tags",
                         args->template_ref);
    if (caller_check_made(&call->caller, args->template_ref, target.created_by, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        template_check_tags_free(call, db, target.name, tags, err) < 0 ||
        call_audit(call, db, NULL, args->template_ref, err) < 0 ||
        store_tags_assign(db, target.build_id, target.artifact_id, tags, err) < 0)
        return -1;
    *build_id = target.build_id;
    return store_commit(db, err);
}

int tag_remove(struct call *call, const struct tag_args *args, struct error *err)
{
    for (size_t i = 0; i < args->tags.count; i++) {
        if (text_equal(args->tags.items[i], DEFAULT_TAG))
            return error_set(err, ERR_INVALID, "the tag '" DEFAULT_TAG "' cannot be removed");
    }
    struct name_record name;
    const char *tags = tags_join(call->arena, NULL, &args->tags, err);
    if (!tags || tag_find_name(call, args->template_ref, &name, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, args->template_ref, err) < 0)
        return -1;
    int removed = store_tags_remove(db, name.id, tags, err);
    if (removed == 0)
        return error_set(err, ERR_NOT_FOUND, "template '%s' has no tag %s", name.name, tags);
    return MIN(removed, 0);
}

int tag_list(struct call *call, const struct tag_args *args, struct tag_list *out,
             struct error *err)
{
    struct name_record name;
    if (tag_find_name(call, args->template_ref, &name, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_tags_list(db, name.id, call->arena, &out->items, &out->count, err) : -1;
}
