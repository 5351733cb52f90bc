/* Tools that read, write and list files. */
#include "mcp/file_report.h"
#include "mcp/fleet/tools.h"

#define TARGET_FIELDS                                                                              \
    SANDBOX_FIELD(struct file_args),                                                               \
        FILE_PATH_FIELD("Absolute, or relative to the user's home.", true)

static json_t *run_read(struct call *call, void *untyped, struct error *err)
{
    const struct file_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;
    return file_report_read(call, &sandbox, args, err);
}

const struct tool read_tool = {
    .name = "sandbox_files_read",
    .title = "Read a file",
    .description =
        "Read a file in a sandbox. A long one comes in pages: while truncated is true, "
        "call again with offset set to next_offset. A PNG, JPEG, GIF or WebP comes as an image.",
    .hints = READ_ONLY,
    .action = &file_read_action,
    .fields = (const struct field[]){ TARGET_FIELDS, FILE_READ_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .run = run_read,
};

static json_t *run_write(struct call *call, void *untyped, struct error *err)
{
    const struct file_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;
    const Guest__Entry *entry = file_store(call, &sandbox, args, err);
    if (!entry)
        return NULL;
    return json_pack("{ss so sI}", "sandbox_id", sandbox.id, "path", json_of_text(entry->path),
                     "size", (json_int_t)entry->size);
}

static const struct shape written_shape[] = {
    { "sandbox_id", SHAPE_TEXT },
    { "path", SHAPE_TEXT },
    { "size", SHAPE_INT },
    { 0 },
};

const struct tool write_tool = {
    .name = "sandbox_files_write",
    .title = "Write a file",
    .description =
        "Create or replace a file in a sandbox, making its folders too. The old file "
        "stays whole if this fails.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &file_write_action,
    .fields = (const struct field[]){ TARGET_FIELDS, FILE_WRITE_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .result = written_shape,
    .run = run_write,
};

static json_t *run_list(struct call *call, void *untyped, struct error *err)
{
    const struct file_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;
    return file_report_list(call, &sandbox, args, err);
}

const struct tool files_list_tool = {
    .name = "sandbox_files_list",
    .title = "List a folder",
    .description =
        "List a folder in a sandbox, sorted by name. While truncated is true, call again with "
        "offset set to next_offset.",
    .hints = READ_ONLY,
    .action = &file_list_action,
    .fields = (const struct field[]){ TARGET_FIELDS, FILE_LIST_FIELDS, { 0 } },
    .args_size = sizeof(struct file_args),
    .result = file_list_shape,
    .run = run_list,
};
