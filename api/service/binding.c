#include "service/binding.h"

#include <ctype.h>

#include "base/encoding.h"
#include "base/id.h"
#include "base/text.h"
#include "service/create_fields.h"
#include "service/metadata.h"
#include "service/snapshot.h"
#include "store/bindings.h"

#define CHECKPOINT_PREFIX "checkpoint-"
#define LABEL_PREFIX "as-"
#define MAX_TAG_LEN 128

int binding_find_former(struct call *call, const char *name, struct sandbox *out, struct error *err)
{
    const char *id;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_name_last_holder(db, call->caller.tenant_id, call_region(call), name,
                                      call->arena, &id, err) < 0)
        return -1;
    store_release(&db);
    return !id ? 0 : sandbox_recall(call, id, out, err) < 0 ? -1 : 1;
}

/* The operator chose it, so it may be a snapshot that the agent's own key does not see. */
static int take_template(struct call *call, const struct sandbox *former, struct create_args *args,
                         struct error *err)
{
    struct template_record *source = ARENA_NEW(call->arena, struct template_record, 1);
    const char *id;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_template_nearest(db, former->tenant_id, former->template_id,
                                      former->artifact_id, call->arena, &id, err) < 0)
        return -1;
    if (store_template_find(db, former->tenant_id, former->region, id ?: former->template_id,
                            DEFAULT_TAG, call->arena, source, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    args->template_ref = source->id;
    args->source = source;
    return 0;
}

static int take_after(struct call *call, const struct sandbox *former, struct create_args *args,
                      struct error *err)
{
    if (take_template(call, former, args, err) < 0)
        return -1;
    for (int64_t i = 0; runtime_names[i]; i++) {
        if (text_equal(runtime_names[i], former->status->runtime))
            args->runtime = (struct maybe_int){ true, i };
    }
    args->type = former->type;
    args->cpu_count = (struct maybe_int){ true, former->resources->cpu_count };
    args->memory_mib = (struct maybe_int){ true, (int64_t)former->resources->memory_mib };
    args->gpu_count = (struct maybe_int){ true, former->resources->gpu_count };
    args->egress = former->egress;
    args->metadata = metadata_inherit(&former->metadata, call->arena);
    return 0;
}

int binding_create(struct call *call, struct create_args *args, struct sandbox *out,
                   struct error *err)
{
    struct sandbox former;
    int found = binding_find_former(call, args->name, &former, err);
    if (found < 0 || (found && take_after(call, &former, args, err) < 0))
        return -1;
    args->network.allow_public_traffic = (struct maybe_bool){ true, false };
    return sandbox_create(call, args, out, err);
}

int binding_guard_ports(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config || *config->traffic_token)
        return config ? 0 : -1;

    config->traffic_token = arena_alloc(call->arena, TOKEN_DIGITS + 1);
    random_hex(config->traffic_token, TOKEN_DIGITS);
    struct bytes sealed =
        keyring_seal(&call->app->keyring, sandbox->id, &config->base, call->arena);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_sandbox_reseal(db, sandbox->id, sandbox->sealed_config, sealed, err) : -1;
}

/* A label is any text, such as "before the upgrade". What a tag cannot hold is written _XX. */
static const char *tag_of(struct arena *arena, const char *label)
{
    if (text_is_empty(label))
        return DEFAULT_TAG;
    auto_buffer struct buffer tag = { 0 };
    buffer_puts(&tag, LABEL_PREFIX);
    for (const unsigned char *at = (const unsigned char *)label; *at; at++)
        buffer_printf(&tag, isalnum(*at) || strchr(".-", *at) ? "%c" : "_%02X", *at);
    return arena_strdup(arena, tag.data);
}

int checkpoint_create(struct call *call, const struct sandbox *sandbox, const char *label,
                      struct template_record *out, struct error *err)
{
    const char *tag = tag_of(call->arena, label);
    if (strlen(tag) > MAX_TAG_LEN)
        return error_set(err, ERR_INVALID, "name is too long: a few words will do");
    struct snapshot_args args = {
        .sandbox_id = sandbox->id,
        .name = arena_printf(call->arena, CHECKPOINT_PREFIX "%s:%s", id_new().text, tag),
    };
    return snapshot_create(call, &args, out, err);
}

const char *checkpoint_label(const struct template_record *snapshot, struct arena *arena)
{
    if (!snapshot->name || !text_after(snapshot->name, CHECKPOINT_PREFIX))
        return snapshot->name;
    char *escaped = arena_strdup(arena, text_after(snapshot->tag, LABEL_PREFIX));
    for (char *at = escaped; at && (at = strchr(at, '_'));)
        *at = '%';
    auto_buffer struct buffer label = { 0 };
    return escaped && percent_decode(&label, escaped, strlen(escaped), false)
               ? arena_strdup(arena, buffer_text(&label))
               : NULL;
}

int checkpoints_list(struct call *call, const struct sandbox *sandbox, struct template_record **out,
                     size_t *count, struct error *err)
{
    auto_buffer struct buffer all = { 0 };
    struct template_list_args args = { .sandbox_id = sandbox->id };
    do {
        struct template_list page;
        if (snapshot_list(call, &args, &page, err) < 0)
            return -1;
        buffer_append(&all, page.items, page.count * sizeof *page.items);
        args.page.next_token = page.next_token;
    } while (args.page.next_token);
    *out = arena_memdup(call->arena, all.data, all.len);
    *count = all.len / sizeof **out;
    return 0;
}

int checkpoint_restore(struct call *call, struct sandbox *sandbox, const char *id_or_label,
                       struct error *err)
{
    struct template_record *all;
    size_t count;
    if (checkpoints_list(call, sandbox, &all, &count, err) < 0)
        return -1;
    for (const struct template_record *at = all; at < all + count; at++) {
        if (!text_equal(at->id, id_or_label) &&
            !text_equal(checkpoint_label(at, call->arena), id_or_label))
            continue;
        struct rollback_args args = { sandbox->id,
                                      arena_printf(call->arena, "%s:%s", at->id, at->tag) };
        return sandbox_rollback(call, &args, sandbox, err);
    }
    return error_set(err, ERR_NOT_FOUND, "this sandbox has no snapshot '%s'", id_or_label);
}
