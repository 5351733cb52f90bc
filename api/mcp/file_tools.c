/* Tools that read and write files. */
#include "base/encoding.h"
#include "base/text.h"
#include "mcp/excerpt.h"
#include "mcp/fleet.h"
#include "service/files.h"

#define PAGE_BUDGET (30 * KIB)
#define MAX_PAGE_LEN (1 * MIB)

enum encoding {
    UTF8,
    BASE64
};
static const char *const encoding_names[] = { [UTF8] = "utf8", [BASE64] = "base64", NULL };

struct file_args {
    const char *sandbox_id;
    struct file_ref file;
    struct maybe_int encoding;
    struct maybe_int offset, max_bytes;
    struct bytes content;
};

#define AT(member) offsetof(struct file_args, member)
#define PATH_FIELD                                                                                 \
    {                                                                                              \
        "path", FIELD_TEXT, AT(file.path), "Absolute, or relative to the user's home.",            \
            .required = true                                                                       \
    }

static const struct field read_fields[] = {
    SANDBOX_FIELD(struct file_args),
    PATH_FIELD,
    { "offset", FIELD_INT, AT(offset), "The byte to start at, such as an earlier next_offset.",
      .max = INT64_C(1) << 50 },
    { "max_bytes", FIELD_INT, AT(max_bytes), "The size of a page; about 30,000 by default.",
      .min = 4, .max = MAX_PAGE_LEN },
    { "encoding", FIELD_CHOICE, AT(encoding), "By default utf8, or base64 for what is not text.",
      .choices = encoding_names },
    { 0 },
};

static const struct field write_fields[] = {
    SANDBOX_FIELD(struct file_args),
    PATH_FIELD,
    { "content", FIELD_BYTES, AT(content), "The file's whole new content.", .required = true },
    { "encoding", FIELD_CHOICE, AT(encoding), "Of content; utf8 by default.",
      .choices = encoding_names },
    { 0 },
};

static const struct action read_action = {
    "file.read", "Read a file.", SCOPE_FILE_READ, read_fields, sizeof(struct file_args),
};
static const struct action write_action = {
    "file.write", "Write a file.", SCOPE_FILE_WRITE, write_fields, sizeof(struct file_args),
};

static int read_range(struct file_reader *reader, struct buffer *out, struct error *err)
{
    for (ssize_t got;
         (got = file_reader_read(reader, buffer_reserve(out, 64 * KIB), 64 * KIB, err));
         buffer_commit(out, got)) {
        if (got < 0)
            return -1;
    }
    return 0;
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
                                   : excerpt_fit((struct bytes){ data, whole_len }, PAGE_BUDGET);
        return json_of_bytes(data, *len);
    }
    auto_buffer struct buffer text = { 0 };
    *len = args->max_bytes.set ? *len : MIN(*len, PAGE_BUDGET / 4 * 3);
    base64_encode(&text, data, *len);
    return json_of_bytes(text.data, text.len);
}

static json_t *run_read(struct call *call, void *untyped, struct error *err)
{
    const struct file_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;
    struct file_range range = { args->offset.value,
                                VALUE_OR(args->max_bytes, (int64_t)PAGE_BUDGET) };
    struct file_reader *reader = files_read(call, &sandbox, args->file, range, err);
    auto_buffer struct buffer page = { 0 };
    if (!reader || read_range(reader, &page, err) < 0)
        return NULL;

    uint64_t size = reader->entry->size;
    size_t len = page.len;
    enum encoding encoding;
    json_t *content =
        encode_page(args, buffer_text(&page), &len, reader->start + len >= size, &encoding);
    uint64_t next = reader->start + len;
    const struct member members[] = {
        { "sandbox_id", json_string(sandbox.id) },
        { "path", json_of_text(reader->entry->path) },
        { "size", json_integer((json_int_t)size) },
        { "encoding", json_string(encoding_names[encoding]) },
        { "content", content },
        { "truncated", json_boolean(next < size) },
        { "next_offset", next < size ? json_integer((json_int_t)next) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

const struct tool read_tool = {
    .name = "sandbox_files_read",
    .title = "Read a file",
    .description =
        "Read a file in a sandbox. A long one comes in pages: while truncated is true, "
        "call again with offset set to next_offset.",
    .hints = READ_ONLY,
    .action = &read_action,
    .run = run_read,
};

static json_t *run_write(struct call *call, void *untyped, struct error *err)
{
    const struct file_args *args = untyped;
    struct bytes content = args->content;
    auto_buffer struct buffer decoded = { 0 };
    if (args->encoding.value == BASE64) {
        if (!base64_decode(&decoded, content.data, content.len)) {
            error_format(err, ERR_INVALID, "content is not valid base64");
            return NULL;
        }
        content = (struct bytes){ decoded.data, decoded.len };
    }

    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;
    struct file_writer *writer =
        files_write(call, &sandbox, args->file, (struct write_options){ 0 }, err);
    if (!writer || file_writer_write(writer, content, err) < 0)
        return NULL;
    const Guest__Entry *entry = file_writer_finish(writer, err);
    if (!entry)
        return NULL;
    return json_pack("{ss so sI}", "sandbox_id", sandbox.id, "path", json_of_text(entry->path),
                     "size", (json_int_t)content.len);
}

const struct tool write_tool = {
    .name = "sandbox_files_write",
    .title = "Write a file",
    .description =
        "Create or replace a file in a sandbox, making its folders too. The old file "
        "stays whole if this fails.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &write_action,
    .run = run_write,
};
