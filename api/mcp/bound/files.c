/* Tools for the files in the bound sandbox's workspace. */
#include "base/text.h"
#include "mcp/bound/tools.h"
#include "mcp/file_report.h"

#define PATH_HELP "Within /workspace, and relative to it unless absolute."

static int enter(struct call *call, struct file_args *args, struct sandbox *out, struct error *err)
{
    args->file.root = WORKSPACE;
    args->file.path = text_is_empty(args->file.path) ? "." : args->file.path;
    return bound_enter(call, out, err);
}

static json_t *run_read(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    return enter(call, args, &sandbox, err) < 0 ? NULL
                                                : file_report_read(call, &sandbox, args, err);
}

const struct tool fs_read_tool = {
    .name = "fs_read",
    .title = "Read a file",
    .description =
        "Read a file in /workspace. A long one comes in pages: until eof is true, call again with "
        "offset set to next_offset. A PNG, JPEG, GIF or WebP comes as an image.",
    .hints = READ_ONLY,
    .action = &file_read_action,
    .fields = (const struct field[]){ FILE_PATH_FIELD(PATH_HELP, true), FILE_READ_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .run = run_read,
};

static json_t *run_write(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    const Guest__Entry *entry =
        enter(call, args, &sandbox, err) < 0 ? NULL : file_store(call, &sandbox, args, err);
    if (!entry)
        return NULL;
    return json_pack("{so sI}", "path", json_of_text(entry->path), "bytes_written",
                     (json_int_t)entry->size);
}

const struct tool fs_write_tool = {
    .name = "fs_write",
    .title = "Write a file",
    .description =
        "Create or replace a file in /workspace, making its folders too. The old file stays whole "
        "if this fails.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &file_write_action,
    .fields = (const struct field[]){ FILE_PATH_FIELD(PATH_HELP, true), FILE_WRITE_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .result =
        (const struct shape[]){ { "path", SHAPE_TEXT }, { "bytes_written", SHAPE_INT }, { 0 } },
    .run = run_write,
};

static json_t *run_list(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    return enter(call, args, &sandbox, err) < 0 ? NULL
                                                : file_report_list(call, &sandbox, args, err);
}

const struct tool fs_list_tool = {
    .name = "fs_list",
    .title = "List a folder",
    .description =
        "List /workspace or a folder in it, sorted by name. While truncated is true, call again "
        "with offset set to next_offset.",
    .hints = READ_ONLY,
    .action = &file_list_action,
    .fields = (const struct field[]){ FILE_PATH_FIELD(PATH_HELP, false), FILE_LIST_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .result = file_list_shape,
    .run = run_list,
};
