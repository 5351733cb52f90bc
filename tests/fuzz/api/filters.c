/* The query of a list of sandboxes. A filter means the same once it is escaped as the SDKs do. */
#include "base/encoding.h"
#include "fuzz.h"
#include "http/request.h"
#include "service/sandbox.h"

static const struct field fields[] = {
    SANDBOX_FILTER_FIELDS(offsetof(struct list_args, filter)),
    PAGE_FIELDS(offsetof(struct list_args, page)),
    { 0 },
};

static bool decode(const char *query, struct list_args *out, struct arena *arena)
{
    struct pairs parameters = { 0 };
    struct error err = { 0 };
    return succeeds(form_parse(arena, query, &parameters, &err), &err) &&
           succeeds(fields_decode_texts(fields, &parameters, arena, out, &err), &err);
}

static const char *escape(const char *text, struct arena *arena)
{
    auto_buffer struct buffer escaped = { 0 };
    percent_encode(&escaped, text);
    return arena_strdup(arena, buffer_text(&escaped));
}

static void check_metadata(const struct pairs *given, struct arena *arena)
{
    auto_buffer struct buffer filter = { 0 };
    for (size_t i = 0; i < given->count; i++)
        buffer_printf(&filter, "%s%s=%s", i ? "&" : "",
                      escape(escape(given->items[i].key, arena), arena),
                      escape(escape(given->items[i].value, arena), arena));

    struct list_args again = { 0 };
    assert(decode(arena_printf(arena, "metadata=%s", escape(buffer_text(&filter), arena)), &again,
                  arena));
    assert(again.filter.metadata.count == given->count);
    for (size_t i = 0; i < given->count; i++)
        assert(text_equal(pairs_get(&again.filter.metadata, given->items[i].key),
                          given->items[i].value));
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct list_args args = { 0 };
    if (!decode(take_text(&input, arena), &args, arena))
        return;
    check_metadata(&args.filter.metadata, arena);

    struct page page = { 0 }, again = { 0 };
    struct error err = { 0 };
    if (!succeeds(page_begin(&args.page, &page, &err), &err) || !page.after.id)
        return;
    assert(page.limit >= 2 && page.limit <= MAX_PAGE + 1);
    args.page.next_token = page_token(arena, page.after);
    assert(page_begin(&args.page, &again, &err) == 0);
    assert(again.after.created_us == page.after.created_us);
}
