#include "service/checkpoint.h"

#include <ctype.h>

#include "base/encoding.h"
#include "base/id.h"
#include "base/text.h"

#define CHECKPOINT_PREFIX "checkpoint-"
#define LABEL_PREFIX "as-"
#define MAX_TAG_LEN 128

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
