#include "mcp/file_report.h"

#include "base/encoding.h"
#include "base/text.h"
#include "mcp/excerpt.h"

/* Models take images of up to 5 MB in base64. */
#define MAX_IMAGE_LEN (3584 * KIB)
#define MAX_PAGE_ENTRIES 1000
#define MAX_DEPTH 64

enum encoding {
    UTF8,
    BASE64
};

const char *const encoding_names[] = { [UTF8] = "utf8", [BASE64] = "base64", NULL };

const struct action file_read_action = { "file.read", "Read a file.", SCOPE_FILE_READ };
const struct action file_write_action = { "file.write", "Write a file.", SCOPE_FILE_WRITE };
const struct action file_list_action = { "file.list", "List a folder.", SCOPE_FILE_READ };

struct piece {
    const Guest__Entry *entry;
    uint64_t start;
    struct bytes data;
};

/* By now the key has been accepted, so it is the path that is forbidden. */
static void advise(struct call *call, const struct error *err)
{
    if (err->code == ERR_FORBIDDEN)
        tool_advise(call, "Use another path, or reach this one with a command.");
}

static int read_piece(struct call *call, struct sandbox *sandbox, struct file_ref file,
                      struct file_range range, struct piece *out, struct error *err)
{
    struct file_reader *reader = files_read(call, sandbox, file, range, err);
    if (!reader) {
        advise(call, err);
        return -1;
    }
    auto_buffer struct buffer data = { 0 };
    for (ssize_t got;
         (got = file_reader_read(reader, buffer_reserve(&data, 64 * KIB), 64 * KIB, err));
         buffer_commit(&data, got)) {
        if (got < 0)
            return -1;
    }
    *out = (struct piece){ reader->entry,
                           reader->start,
                           { arena_memdup(call->arena, data.data, data.len), data.len } };
    return 0;
}

/* The formats that models take. NULL for any other. */
static const char *image_type(struct bytes data)
{
    static const struct {
        const char *type;
        size_t offset;
        const char *mark;
    } formats[] = {
        { "image/png", 0, "\x89PNG\r\n\x1a\n" },
        { "image/jpeg", 0, "\xff\xd8\xff" },
        { "image/gif", 0, "GIF87a" },
        { "image/gif", 0, "GIF89a" },
        { "image/webp", 8, "WEBPVP8" },
    };
    if (utf8_is_valid(data.data, data.len) && !memchr(data.data, '\0', data.len))
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        size_t len = strlen(formats[i].mark);
        if (data.len >= formats[i].offset + len &&
            memcmp((const char *)data.data + formats[i].offset, formats[i].mark, len) == 0)
            return formats[i].type;
    }
    return NULL;
}

static json_t *report_image(struct call *call, const struct piece *whole, const char *type)
{
    tool_show_image(call, type, whole->data);
    return json_pack("{so sI ss sb}", "path", json_of_text(whole->entry->path), "size",
                     (json_int_t)whole->data.len, "media_type", type, "eof", true);
}

/* Shortens *len to what the page shows. */
static json_t *encode_page(const struct file_args *args, const char *data, size_t *len, bool at_end,
                           enum encoding *encoding)
{
    size_t whole_len = at_end ? *len : utf8_whole_len(data, *len);
    bool is_text = utf8_is_valid(data, whole_len) && !memchr(data, '\0', whole_len);
    *encoding = VALUE_OR(args->encoding, is_text ? UTF8 : BASE64);

    if (*encoding == UTF8) {
        *len = args->max_bytes.set ? whole_len
                                   : excerpt_fit((struct bytes){ data, whole_len }, RESULT_BUDGET);
        return json_of_bytes(data, *len);
    }
    auto_buffer struct buffer text = { 0 };
    *len = args->max_bytes.set ? *len : MIN(*len, RESULT_BUDGET / 4 * 3);
    base64_encode(&text, data, *len);
    return json_of_bytes(text.data, text.len);
}

static json_t *report_page(const struct sandbox *sandbox, const struct file_args *args,
                           const struct piece *page)
{
    uint64_t size = page->entry->size;
    size_t len = page->data.len;
    enum encoding encoding;
    json_t *content =
        encode_page(args, page->data.data, &len, page->start + len >= size, &encoding);
    uint64_t next = page->start + len;
    const struct member members[] = {
        { "sandbox_id", args->sandbox_id ? json_string(sandbox->id) : NULL },
        { "path", json_of_text(page->entry->path) },
        { "size", json_integer((json_int_t)size) },
        { "encoding", json_string(encoding_names[encoding]) },
        { "content", content },
        { "eof", json_boolean(next >= size) },
        { "truncated", json_boolean(next < size) },
        { "next_offset", next < size ? json_integer((json_int_t)next) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

json_t *file_report_read(struct call *call, struct sandbox *sandbox, const struct file_args *args,
                         struct error *err)
{
    struct piece piece;
    struct file_range range = { args->offset.value,
                                VALUE_OR(args->max_bytes, (int64_t)RESULT_BUDGET) };
    if (read_piece(call, sandbox, args->file, range, &piece, err) < 0)
        return NULL;

    bool wants_bytes = args->offset.value || args->max_bytes.set || args->encoding.set;
    const char *type = wants_bytes ? NULL : image_type(piece.data);
    if (!type || piece.entry->size > MAX_IMAGE_LEN)
        return report_page(sandbox, args, &piece);
    if (piece.data.len < piece.entry->size &&
        read_piece(call, sandbox, args->file, (struct file_range){ 0, MAX_IMAGE_LEN }, &piece, err))
        return NULL;
    return report_image(call, &piece, type);
}

const Guest__Entry *file_store(struct call *call, struct sandbox *sandbox,
                               const struct file_args *args, struct error *err)
{
    struct bytes content = args->content;
    auto_buffer struct buffer decoded = { 0 };
    if (args->encoding.value == BASE64) {
        if (!base64_decode(&decoded, content.data, content.len)) {
            error_format(err, ERR_INVALID, "content is not valid base64");
            return NULL;
        }
        content = (struct bytes){ decoded.data, decoded.len };
    }

    struct file_writer *writer =
        files_write(call, sandbox, args->file, (struct write_options){ 0 }, err);
    bool is_written = writer && file_writer_write(writer, content, err) == 0;
    const Guest__Entry *entry = is_written ? file_writer_finish(writer, err) : NULL;
    if (!entry)
        advise(call, err);
    return entry;
}

static const struct shape entry_shape[] = {
    { "name", SHAPE_TEXT },
    { "path", SHAPE_TEXT },
    { "type", SHAPE_TEXT },
    { "size", SHAPE_INT },
    { "mode", SHAPE_TEXT },
    { "modified_time", SHAPE_TEXT },
    { "symlink_target", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

const struct shape file_list_shape[] = {
    { "entries", SHAPE_OBJECT, REPEATED, entry_shape },
    { "truncated", SHAPE_BOOL },
    { "next_offset", SHAPE_INT, OPTIONAL },
    { 0 },
};

static json_t *view_entry(const Guest__Entry *entry)
{
    const char *slash = strrchr(entry->path, '/');
    const char *type = entry->is_link                               ? "symlink"
                       : entry->type == GUEST__FILE_TYPE__DIRECTORY ? "directory"
                       : entry->type == GUEST__FILE_TYPE__REGULAR   ? "file"
                                                                    : "other";
    const struct member members[] = {
        { "name", json_of_text(slash ? slash + 1 : entry->path) },
        { "path", json_of_text(entry->path) },
        { "type", json_string(type) },
        { "size", json_integer((json_int_t)entry->size) },
        { "mode", json_sprintf("%04o", entry->mode & 07777) },
        { "modified_time", json_of_time(entry->modified_ns / 1000000) },
        { "symlink_target", entry->is_link ? json_of_text(entry->link_target) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

json_t *file_report_list(struct call *call, struct sandbox *sandbox, const struct file_args *args,
                         struct error *err)
{
    size_t next = args->offset.value;
    struct entry_list list;
    if (files_list(call, sandbox, args->file, args->recursive.value ? MAX_DEPTH : 1,
                   MIN(next + MAX_PAGE_ENTRIES, MAX_LISTED_ENTRIES), &list, err) < 0) {
        advise(call, err);
        return NULL;
    }

    struct tool_list entries = tool_list_begin();
    while (next < list.count && tool_list_add(&entries, view_entry(list.items[next])))
        next++;
    bool has_more = next < list.count || list.is_cut;
    return json_pack("{so sb so*}", "entries", entries.items, "truncated", has_more, "next_offset",
                     has_more ? json_integer((json_int_t)next) : NULL);
}
