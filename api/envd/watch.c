/* The watches of filesystem.Filesystem: streamed, or polled by a watcher's id. */
#include "service/watch.h"

#include "envd/connect.h"
#include "envd/entry.h"
#include "envd/routes.h"

struct watch_args {
    const char *path, *watcher_id;
    struct maybe_bool recursive, include_entry, allow_network_mounts;
};

#define AT(member) offsetof(struct watch_args, member)

static const struct field watch_fields[] = {
    { "path", FIELD_TEXT, AT(path) },
    { "recursive", FIELD_BOOL, AT(recursive) },
    { "includeEntry", FIELD_BOOL, AT(include_entry) },
    { "allowNetworkMounts", FIELD_BOOL, AT(allow_network_mounts) },
    { 0 },
};
static const struct field watcher_fields[] = {
    { "watcherId", FIELD_TEXT, AT(watcher_id), .required = true },
    { 0 },
};

/* clang-format off */
static const struct action
    watch_action = { "file.watch", "Watch a folder.", SCOPE_FILE_READ, watch_fields,
                     sizeof(struct watch_args) },
    drain_action = { "file.watch_events", "Take a watcher's events.", SCOPE_FILE_READ,
                     watcher_fields, sizeof(struct watch_args) },
    remove_action = { "file.unwatch", "Remove a watcher.", SCOPE_FILE_READ, watcher_fields,
                      sizeof(struct watch_args) };
/* clang-format on */

static struct file_ref folder_of(const struct request *req, const struct watch_args *args)
{
    return (struct file_ref){ args->path ? args->path : "", envd_user(req) };
}

static struct watch_options options_of(const struct watch_args *args)
{
    return (struct watch_options){ args->recursive.value, args->include_entry.value,
                                   args->allow_network_mounts.value };
}

static int next_events(void *stream, int64_t deadline, struct buffer *out, struct error *err)
{
    const Guest__ChangeList *list;
    int received = change_stream_next(stream, deadline, &list, err);
    if (received <= 0)
        return received;
    for (size_t i = 0; i < list->n_changes; i++) {
        size_t start = envelope_begin(out);
        buffer_puts(out, "{\"filesystem\":");
        change_append(out, list->changes[i]);
        buffer_puts(out, "}");
        envelope_end(out, start);
    }
    return 0;
}

static int handle_watch(struct request *req, void *args, struct error *err)
{
    struct event_source source = { next_events, .first = "{\"start\":{}}",
                                   .keepalive = "{\"keepalive\":{}}" };
    if (!connect_decode_opening(req, err) || connect_timeout_ms(req, &source.timeout_ms, err) < 0)
        return -1;
    source.context =
        changes_follow(&req->call, envd_sandbox(req), folder_of(req, args), options_of(args), err);
    return source.context ? connect_reply_stream(req, source) : -1;
}

static int handle_create(struct request *req, void *args, struct error *err)
{
    const char *id =
        watcher_create(&req->call, envd_sandbox(req), folder_of(req, args), options_of(args), err);
    return id ? reply_json(req, 200, json_pack("{ss}", "watcherId", id)) : -1;
}

static int handle_drain(struct request *req, void *decoded, struct error *err)
{
    const struct watch_args *args = decoded;
    const Guest__ChangeList *list =
        watcher_drain(&req->call, envd_sandbox(req), args->watcher_id, err);
    if (!list)
        return -1;

    struct buffer json = { 0 };
    buffer_puts(&json, "{\"events\":[");
    for (size_t i = 0; i < list->n_changes; i++) {
        buffer_puts(&json, i ? "," : "");
        change_append(&json, list->changes[i]);
    }
    buffer_puts(&json, "]}");
    return envd_reply(req, &json);
}

static int handle_remove(struct request *req, void *decoded, struct error *err)
{
    const struct watch_args *args = decoded;
    if (watcher_remove(&req->call, envd_sandbox(req), args->watcher_id, err) < 0)
        return -1;
    return connect_reply_empty(req);
}

const struct route watch_routes[] = {
    { "POST", "/filesystem.Filesystem/WatchDir", &watch_action, handle_watch, 200, BODY_WHOLE },
    { "POST", "/filesystem.Filesystem/CreateWatcher", &watch_action, handle_create, 200 },
    { "POST", "/filesystem.Filesystem/GetWatcherEvents", &drain_action, handle_drain, 200 },
    { "POST", "/filesystem.Filesystem/RemoveWatcher", &remove_action, handle_remove, 200 },
    { 0 },
};
