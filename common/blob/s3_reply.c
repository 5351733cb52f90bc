#include "blob/s3_reply.h"

#include <expat.h>

#include "base/text.h"
#include "blob/backend.h"

/* Gets each element's text, and its path such as "/Error/Code". */
typedef void element_visitor(void *context, const char *path, const char *text);

struct walk {
    struct buffer path, text;
    element_visitor *visit;
    void *context;
};

static void enter(void *data, const char *name, UNUSED const char **attributes)
{
    struct walk *walk = data;
    buffer_printf(&walk->path, "/%s", name);
    buffer_consume(&walk->text, walk->text.len);
}

static void gather(void *data, const char *text, int len)
{
    buffer_append(&((struct walk *)data)->text, text, len);
}

static void leave(void *data, const char *name)
{
    struct walk *walk = data;
    walk->visit(walk->context, buffer_text(&walk->path), buffer_text(&walk->text));
    walk->path.len -= strlen(name) + 1;
    walk->path.data[walk->path.len] = '\0';
}

/* Returns whether the document was well formed. */
static bool walk_elements(struct bytes xml, element_visitor *visit, void *context)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return false;
    struct walk walk = { .visit = visit, .context = context };
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, enter, leave);
    XML_SetCharacterDataHandler(parser, gather);
    bool is_sound = XML_Parse(parser, xml.data, (int)xml.len, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buffer_release(&walk.path);
    buffer_release(&walk.text);
    return is_sound;
}

struct listing {
    const char *prefix;
    struct arena *arena;
    struct blob_names *out;
    bool is_listing, is_truncated, overflows;
};

static void add_name(struct listing *listing, const char *key)
{
    const char *rest = text_after(key, listing->prefix);
    const char *name = rest ? arena_memdup(listing->arena, rest, strcspn(rest, "/")) : "";
    if (!blob_is_key(name))
        return;
    listing->overflows |= listing->out->count == BLOB_PAGE_SIZE;
    if (!listing->overflows)
        listing->out->items[listing->out->count++] = name;
}

static void visit_listing(void *context, const char *path, const char *text)
{
    struct listing *listing = context;
    const char *member = text_after(path, "/ListBucketResult");
    listing->is_listing |= text_equal(member, "");
    if (text_equal(member, "/Contents/Key") || text_equal(member, "/CommonPrefixes/Prefix"))
        add_name(listing, text);
    else if (text_equal(member, "/IsTruncated"))
        listing->is_truncated = text_equal(text, "true");
    else if (text_equal(member, "/NextContinuationToken"))
        listing->out->next = arena_strdup(listing->arena, text);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int s3_read_listing(struct bytes xml, const char *prefix, struct arena *arena,
                    struct blob_names *out, struct error *err)
{
    struct blob_names names = { ARENA_NEW(arena, const char *, BLOB_PAGE_SIZE) };
    struct listing listing = { prefix, arena, &names };
    if (!walk_elements(xml, visit_listing, &listing) || !listing.is_listing || listing.overflows ||
        (listing.is_truncated && text_is_empty(names.next)))
        return error_set(err, ERR_UNAVAILABLE, "the object store sent a malformed listing");

    qsort(names.items, names.count, sizeof *names.items, compare_names);
    names.next = listing.is_truncated ? names.next : NULL;
    *out = names;
    return 0;
}

static void copy_whole_characters(char *out, size_t size, const char *text)
{
    text_copy(out, size, text);
    out[utf8_whole_len(out, strlen(out))] = '\0';
}

static void visit_complaint(void *context, const char *path, const char *text)
{
    struct s3_complaint *complaint = context;
    if (text_equal(path, "/Error/Code"))
        copy_whole_characters(complaint->code, sizeof complaint->code, text);
    else if (text_equal(path, "/Error/Message"))
        copy_whole_characters(complaint->message, sizeof complaint->message, text);
}

struct s3_complaint s3_read_complaint(struct bytes xml)
{
    struct s3_complaint complaint = { 0 };
    walk_elements(xml, visit_complaint, &complaint);
    return complaint;
}
