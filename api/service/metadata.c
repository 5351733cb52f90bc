#include "service/metadata.h"

#include "base/text.h"
#include "service/operation.h"
#include "store/cleanup.h"

#define MAX_KEYS 1024

static const struct field metadata_fields[] = {
    SANDBOX_FIELD(struct metadata_args),
    { "metadata", FIELD_MAP, offsetof(struct metadata_args, changes), "Keys to add or change.",
      .max = MAX_METADATA_BYTES, .audience = FOR_MCP },
    { "remove", FIELD_LIST, offsetof(struct metadata_args, removals), "Keys to remove.",
      .max = MAX_KEYS, .audience = FOR_MCP },
    { 0 },
};

const struct field *const metadata_changes_field = &metadata_fields[1];
const struct field *const metadata_removals_field = &metadata_fields[2];

const struct action sandbox_metadata_action = {
    "sandbox.metadata",
    "Merge the body's keys into a sandbox's metadata; null removes one.",
    SCOPE_SANDBOX_WRITE,
    metadata_fields,
    sizeof(struct metadata_args),
};

/* Changes and removals as one list, in which a removal has no value. */
static int gather(const struct metadata_args *args, struct arena *arena, struct pairs *out,
                  struct error *err)
{
    for (size_t i = 0; i < args->changes.count; i++)
        pairs_add(arena, out, args->changes.items[i].key, args->changes.items[i].value);
    for (size_t i = 0; i < args->removals.count; i++) {
        const char *key = args->removals.items[i];
        if (pairs_get(&args->changes, key))
            return error_set(err, ERR_INVALID, "metadata key '%s' is both set and removed", key);
        pairs_add(arena, out, key, NULL);
    }
    return 0;
}

static bool mentions(const struct pairs *changes, const char *key)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (text_equal(changes->items[i].key, key))
            return true;
    }
    return false;
}

static struct pairs apply(const struct pairs *old, const struct pairs *changes, struct arena *arena)
{
    struct pairs next = { 0 };
    for (size_t i = 0; i < old->count; i++) {
        if (!mentions(changes, old->items[i].key))
            pairs_add(arena, &next, old->items[i].key, old->items[i].value);
    }
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].value)
            pairs_add(arena, &next, changes->items[i].key, changes->items[i].value);
    }
    return next;
}

static int check_size(const struct pairs *metadata, struct error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < metadata->count; i++)
        bytes += strlen(metadata->items[i].key) + strlen(metadata->items[i].value);
    if (bytes > MAX_METADATA_BYTES || metadata->count > MAX_KEYS)
        return error_set(err, ERR_INVALID,
                         "metadata would have %zu keys of %zu bytes in all; the most is %d and %zu",
                         metadata->count, bytes, MAX_KEYS, MAX_METADATA_BYTES);
    return 0;
}

static int merge(struct sandbox *sandbox, const struct pairs *asked, struct arena *arena,
                 struct error *err)
{
    struct pairs changes = { 0 };
    for (const struct pair *pair = asked->items; pair < asked->items + asked->count; pair++) {
        const char *now = pairs_get(&sandbox->metadata, pair->key);
        if (text_equal(now, pair->value))
            continue;
        if (now && !pairs_get(&sandbox->added_metadata, pair->key))
            return error_set(err, ERR_CONFLICT,
                             "metadata key '%s' was given at create, and so cannot change",
                             pair->key);
        if (text_after(pair->key, OPTION_PREFIX))
            return error_set(err, ERR_INVALID, "metadata key '%s' is an option only of a create",
                             pair->key);
        pairs_add(arena, &changes, pair->key, pair->value);
    }
    sandbox->metadata = apply(&sandbox->metadata, &changes, arena);
    sandbox->added_metadata = apply(&sandbox->added_metadata, &changes, arena);
    return check_size(&sandbox->metadata, err);
}

/*
 * The node is told whenever the mark is named, so that repeating a call that timed out proves that
 * it has arrived. And a change waits behind a cleanup that judged by the old metadata, so that it
 * is never acknowledged for a sandbox which that cleanup goes on to end.
 */
static int tell_node(struct call *call, struct store *db, const struct sandbox *sandbox,
                     const struct pairs *changes, struct pending *out, struct error *err)
{
    int is_needed = metadata_is_kept(changes) ? 1 : store_survey_is_open(db, sandbox->id, err);
    if (is_needed <= 0)
        return is_needed;
    Control__Keep keep = CONTROL__KEEP__INIT;
    keep.kept = metadata_is_kept(&sandbox->metadata);
    Control__Operation operation = OPERATION(KEEP, keep, &keep);
    return operation_submit(call, db, (struct intent){ sandbox->id, &operation }, out, err);
}

static int commit(struct call *call, struct sandbox *sandbox, const struct pairs *changes,
                  struct pending *out, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_sandbox_relock(db, sandbox, call->arena, err) < 0 ||
        merge(sandbox, changes, call->arena, err) < 0 || store_metadata_put(db, sandbox, err) < 0 ||
        call_audit(call, db, sandbox->id, NULL, err) < 0 ||
        tell_node(call, db, sandbox, changes, out, err) < 0)
        return -1;
    return store_commit(db, err);
}

int metadata_merge(struct call *call, const struct metadata_args *args, struct sandbox *out,
                   struct error *err)
{
    struct pairs changes = { 0 };
    struct pending pending = { 0 };
    if (gather(args, call->arena, &changes, err) < 0 ||
        sandbox_find(call, args->sandbox_id, out, err) < 0 ||
        commit(call, out, &changes, &pending, err) < 0)
        return -1;
    if (!pending.id || operation_await(call, pending, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        error_format_wrap(err, "the metadata are stored, but the node's timers may not know yet");
    return -1;
}

struct pairs metadata_inherit(const struct pairs *metadata, struct arena *arena)
{
    struct pairs inherited = { 0 };
    for (size_t i = 0; i < metadata->count; i++) {
        if (!is_kept_key(metadata->items[i].key))
            pairs_add(arena, &inherited, metadata->items[i].key, metadata->items[i].value);
    }
    return inherited;
}
