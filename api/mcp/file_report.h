/* Files as every toolset reads, writes and lists them: in pieces that a model can be shown. */
#pragma once

#include "mcp/tool.h"
#include "service/files.h"

struct file_args {
    const char *sandbox_id; /* only for a toolset that takes one */
    struct file_ref file;
    struct maybe_int encoding;
    struct maybe_int offset, max_bytes;
    struct bytes content;
    struct maybe_bool recursive;
};

extern const char *const encoding_names[];

/* Rows of field tables for struct file_args, each to follow that of the path. */
/* clang-format off */
#define FILE_FIELD(member, type, ...) { #member, type, offsetof(struct file_args, member), __VA_ARGS__ }
#define FILE_PATH_FIELD(help, is_required)                                                         \
    { "path", FIELD_TEXT, offsetof(struct file_args, file.path), help, .required = (is_required) }
#define FILE_READ_FIELDS                                                                           \
    FILE_FIELD(offset, FIELD_INT, "The byte to start at, such as an earlier next_offset.",         \
               .max = INT64_C(1) << 50),                                                           \
    FILE_FIELD(max_bytes, FIELD_INT, "The size of a page; about 30,000 by default.", .min = 4,     \
               .max = MIB),                                                                        \
    FILE_FIELD(encoding, FIELD_CHOICE, "By default utf8, or base64 for what is not text.",         \
               .choices = encoding_names)
#define FILE_WRITE_FIELDS                                                                          \
    FILE_FIELD(content, FIELD_BYTES, "The file's whole new content.", .required = true),           \
    FILE_FIELD(encoding, FIELD_CHOICE, "Of content; utf8 by default.", .choices = encoding_names)
#define FILE_LIST_FIELDS                                                                           \
    FILE_FIELD(recursive, FIELD_BOOL, "Also lists what is in its folders."),                       \
    FILE_FIELD(offset, FIELD_INT, "How many entries to skip, such as an earlier next_offset.",     \
               .max = MAX_LISTED_ENTRIES - 1)
/* clang-format on */

extern const struct action file_read_action, file_write_action, file_list_action;
/* A read has no shape, since an image comes without a structured part. */
extern const struct shape file_list_shape[];

/* These return the tool's result, or NULL. */
json_t *file_report_read(struct call *call, struct sandbox *sandbox, const struct file_args *args,
                         struct error *err);
json_t *file_report_list(struct call *call, struct sandbox *sandbox, const struct file_args *args,
                         struct error *err);
/* Returns the file's entry, or NULL. */
const Guest__Entry *file_store(struct call *call, struct sandbox *sandbox,
                               const struct file_args *args, struct error *err);
