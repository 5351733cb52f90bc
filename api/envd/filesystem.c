/* filesystem.Filesystem, but for watches: see watch.c. */
#include "base/text.h"
#include "envd/connect.h"
#include "envd/entry.h"
#include "envd/routes.h"
#include "service/files.h"

#define MAX_LISTING_MIB 64 /* escaped, the names in it can grow sixfold */

struct path_args {
    const char *path, *destination;
    struct maybe_int depth;
};

#define AT(member) offsetof(struct path_args, member)

static const struct field path_fields[] = { { "path", FIELD_TEXT, AT(path) }, { 0 } };
static const struct field list_fields[] = {
    { "path", FIELD_TEXT, AT(path) },
    { "depth", FIELD_INT, AT(depth), .max = UINT32_MAX },
    { 0 },
};
static const struct field move_fields[] = {
    { "source", FIELD_TEXT, AT(path) },
    { "destination", FIELD_TEXT, AT(destination) },
    { 0 },
};

/* clang-format off */
static const struct action
    stat_action = { "file.stat", "Describe a file.", SCOPE_FILE_READ, path_fields,
                    sizeof(struct path_args) },
    list_action = { "file.list", "List a folder.", SCOPE_FILE_READ, list_fields,
                    sizeof(struct path_args) },
    make_dir_action = { "file.make_dir", "Make a folder.", SCOPE_FILE_WRITE, path_fields,
                        sizeof(struct path_args) },
    move_action = { "file.move", "Move a file or folder.", SCOPE_FILE_WRITE, move_fields,
                    sizeof(struct path_args) },
    remove_action = { "file.remove", "Remove a file or folder.", SCOPE_FILE_WRITE, path_fields,
                      sizeof(struct path_args) };
/* clang-format on */

/* An empty path is the user's home. */
static struct file_ref file_of(const struct request *req, const struct path_args *args)
{
    return (struct file_ref){ args->path ? args->path : "", envd_user(req) };
}

static int reply_entry(struct request *req, const Guest__Entry *entry)
{
    if (!entry)
        return -1;
    struct buffer json = { 0 };
    buffer_puts(&json, "{\"entry\":");
    entry_append(&json, entry);
    buffer_puts(&json, "}");
    return envd_reply(req, &json);
}

static int handle_stat(struct request *req, void *args, struct error *err)
{
    return reply_entry(req, files_stat(&req->call, envd_sandbox(req), file_of(req, args), err));
}

static int handle_make_dir(struct request *req, void *args, struct error *err)
{
    return reply_entry(req, files_make_dir(&req->call, envd_sandbox(req), file_of(req, args), err));
}

static int handle_move(struct request *req, void *decoded, struct error *err)
{
    const struct path_args *args = decoded;
    if (text_is_empty(args->path) || text_is_empty(args->destination))
        return error_set(err, ERR_INVALID, "source and destination are required");
    return reply_entry(
        req, files_move(&req->call, envd_sandbox(req), file_of(req, args), args->destination, err));
}

static int handle_remove(struct request *req, void *decoded, struct error *err)
{
    const struct path_args *args = decoded;
    /* Or a forgotten field would remove the user's home. */
    if (text_is_empty(args->path))
        return error_set(err, ERR_INVALID, "path is required");
    if (files_remove(&req->call, envd_sandbox(req), file_of(req, args), err) < 0)
        return -1;
    return connect_reply_empty(req);
}

static int handle_list(struct request *req, void *decoded, struct error *err)
{
    const struct path_args *args = decoded;
    struct entry_list list;
    if (files_list(&req->call, envd_sandbox(req), file_of(req, args), args->depth.value,
                   MAX_LISTED_ENTRIES, &list, err) < 0)
        return -1;
    if (list.is_cut)
        return error_set(err, ERR_TOO_LARGE, "there are more than %d entries: list less deep",
                         MAX_LISTED_ENTRIES);

    auto_buffer struct buffer json = { 0 };
    buffer_puts(&json, "{\"entries\":[");
    for (size_t i = 0; i < list.count; i++) {
        buffer_puts(&json, i ? "," : "");
        entry_append(&json, list.items[i]);
        if (json.len > MAX_LISTING_MIB * MIB)
            return error_set(err, ERR_TOO_LARGE,
                             "the listing is larger than %d MiB: list less deep", MAX_LISTING_MIB);
    }
    buffer_puts(&json, "]}");
    return envd_reply(req, &json);
}

const struct route filesystem_routes[] = {
    { "POST", "/filesystem.Filesystem/Stat", &stat_action, handle_stat, 200 },
    { "POST", "/filesystem.Filesystem/ListDir", &list_action, handle_list, 200 },
    { "POST", "/filesystem.Filesystem/MakeDir", &make_dir_action, handle_make_dir, 200 },
    { "POST", "/filesystem.Filesystem/Move", &move_action, handle_move, 200 },
    { "POST", "/filesystem.Filesystem/Remove", &remove_action, handle_remove, 200 },
    { 0 },
};
