#include "file/watcher.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "file/calls.h"
#include "file/entry.h"
#include "file/path.h"

enum {
    EVENTS = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO |
             IN_DELETE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK,
    READ_SIZE = 64 * 1024,
    READS_MAX = 64, /* at a time, or a busy folder would never let go */
    QUEUE_MAX = 1024 * 1024,
    TAKE_MAX = 3 * 1024 * 1024,
};

struct watcher {
    int inotify;
    char *root;
    bool recursive, include_entry;
    char **folders; /* relative to the root, by watch descriptor; NULL where there is none */
    size_t folder_count;

    struct buffer queue; /* of changes: the type as a byte, the name, a NUL */
    size_t queued;
    bool lost;

    uint32_t draft_cookie; /* of the rename that ends an upload */
    bool draft_is_new;
};

static void record(struct watcher *watcher, Guest__ChangeType type, const char *name)
{
    watcher->lost |= watcher->queue.len > QUEUE_MAX;
    if (watcher->lost)
        return;
    buffer_append(&watcher->queue, &(char){ (char)type }, 1);
    buffer_append(&watcher->queue, name, strlen(name) + 1);
    watcher->queued++;
}

static bool is_draft(const char *name)
{
    return text_after(name, DRAFT_OF_NEW_FILE) || text_after(name, DRAFT_OF_OLD_FILE);
}

static int add_watch(struct watcher *watcher, const char *path, const char *relative,
                     struct error *err)
{
    int descriptor = inotify_add_watch(watcher->inotify, path, EVENTS);
    if (descriptor < 0 && errno == ENOSPC)
        return error_set(err, ERR_LIMIT, "there are too many folders to watch at %s", path);
    if (descriptor < 0)
        return path_fail(err, "watch", path);

    size_t index = (size_t)descriptor;
    if (index >= watcher->folder_count) {
        watcher->folders = xreallocarray(watcher->folders, 2 * index + 1, sizeof(char *));
        while (watcher->folder_count <= 2 * index)
            watcher->folders[watcher->folder_count++] = NULL;
    }
    free(watcher->folders[index]);
    watcher->folders[index] = xstrdup(relative);
    return 0;
}

/* A new folder may fill before its watch is in place, so with `announce` its files are reported. */
static int watch_folder(struct watcher *watcher, const char *relative, bool announce,
                        struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *path = path_join(watcher->root, relative, &arena);
    struct names names = { 0 };

    if (add_watch(watcher, path, relative, err) < 0 ||
        (watcher->recursive && path_list(path, &names, &arena, err) < 0))
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *child = path_join(relative, names.items[i], &arena);
        struct stat status;

        if (is_draft(names.items[i]) || lstat(path_join(path, names.items[i], &arena), &status) < 0)
            continue;
        if (announce)
            record(watcher, GUEST__CHANGE_TYPE__CREATED, child);
        if (announce && S_ISREG(status.st_mode) && status.st_size > 0)
            record(watcher, GUEST__CHANGE_TYPE__WRITTEN, child);
        if (S_ISDIR(status.st_mode) && watch_folder(watcher, child, announce, err) < 0 &&
            err->code == ERR_LIMIT)
            return -1;
    }
    return 0;
}

/* The watches follow a folder that moves, and would report its old name. */
static void unwatch_folder(struct watcher *watcher, const char *relative)
{
    for (size_t i = 0; i < watcher->folder_count; i++) {
        const char *rest = watcher->folders[i] ? text_after(watcher->folders[i], relative) : NULL;
        if (rest && (*rest == '\0' || *rest == '/')) {
            inotify_rm_watch(watcher->inotify, (int)i);
            free(TAKE(watcher->folders[i]));
        }
    }
}

/* An upload is reported as the write that it stands for. */
static void record_arrival(struct watcher *watcher, const struct inotify_event *event,
                           const char *name)
{
    bool uploaded = event->cookie && event->cookie == watcher->draft_cookie;
    struct error err;

    if (!uploaded || watcher->draft_is_new)
        record(watcher, GUEST__CHANGE_TYPE__CREATED, name);
    if (uploaded && !(event->mask & IN_ISDIR))
        record(watcher, GUEST__CHANGE_TYPE__WRITTEN, name);
    if (watcher->recursive && (event->mask & IN_ISDIR) &&
        watch_folder(watcher, name, event->mask & IN_CREATE, &err) < 0 && err.code == ERR_LIMIT)
        watcher->lost = true;
}

static void record_event(struct watcher *watcher, const struct inotify_event *event,
                         const char *name)
{
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        record_arrival(watcher, event, name);
    if (event->mask & IN_MODIFY)
        record(watcher, GUEST__CHANGE_TYPE__WRITTEN, name);
    if (event->mask & IN_ATTRIB)
        record(watcher, GUEST__CHANGE_TYPE__MODE_CHANGED, name);
    if (event->mask & (IN_DELETE | IN_DELETE_SELF))
        record(watcher, GUEST__CHANGE_TYPE__REMOVED, name);
    if (event->mask & IN_MOVED_FROM)
        record(watcher, GUEST__CHANGE_TYPE__RENAMED, name);
    if ((event->mask & IN_MOVED_FROM) && (event->mask & IN_ISDIR))
        unwatch_folder(watcher, name);
}

static void take_event(struct watcher *watcher, const struct inotify_event *event)
{
    auto_arena struct arena arena = { 0 };

    if (event->mask & IN_Q_OVERFLOW)
        watcher->lost = true;
    if ((size_t)event->wd >= watcher->folder_count || !watcher->folders[event->wd])
        return;

    const char *folder = watcher->folders[event->wd];
    if (event->mask & IN_IGNORED) {
        free(TAKE(watcher->folders[event->wd]));
    } else if (event->len == 0) {
        /* Of a folder itself. Its parent reports that too, unless it is the root. */
        if (!*folder)
            record_event(watcher, event, ".");
    } else if (!is_draft(event->name)) {
        record_event(watcher, event, path_join(folder, event->name, &arena));
    } else if (event->mask & IN_MOVED_FROM) {
        watcher->draft_cookie = event->cookie;
        watcher->draft_is_new = text_after(event->name, DRAFT_OF_NEW_FILE) != NULL;
    }
}

void watcher_collect(struct watcher *watcher)
{
    alignas(struct inotify_event) char events[READ_SIZE];

    for (int reads = 0; reads < READS_MAX; reads++) {
        ssize_t len = read(watcher->inotify, events, sizeof(events));
        if (len <= 0)
            return;
        for (const char *at = events; at < events + len;) {
            const struct inotify_event *event = (const void *)at;
            take_event(watcher, event);
            at += sizeof(*event) + event->len;
        }
    }
}

Guest__ChangeList *watcher_take(struct watcher *watcher, struct arena *arena, struct error *err)
{
    if (watcher->queued == 0 && watcher->lost) {
        watcher->lost = false;
        error_format(err, ERR_LIMIT, "changes in %s were lost, as too many came", watcher->root);
        return NULL;
    }

    Guest__ChangeList *list = MESSAGE_NEW(arena, guest__change_list);
    bool describe = watcher->include_entry && watcher->queued > 0;
    struct accounts accounts = describe ? accounts_load(arena) : (struct accounts){ 0 };
    size_t taken = 0;

    list->changes = ARENA_NEW(arena, Guest__Change *, watcher->queued);
    for (size_t size = 0; watcher->queued > 0 && size < TAKE_MAX; watcher->queued--) {
        Guest__Change *change = MESSAGE_NEW(arena, guest__change);
        struct error ignored;

        change->type = (Guest__ChangeType)watcher->queue.data[taken++];
        change->name = arena_strdup(arena, watcher->queue.data + taken);
        taken += strlen(change->name) + 1;
        if (describe && change->type != GUEST__CHANGE_TYPE__REMOVED &&
            change->type != GUEST__CHANGE_TYPE__RENAMED)
            change->entry = entry_describe(path_join(watcher->root, change->name, arena), &accounts,
                                           arena, &ignored);
        size += guest__change__get_packed_size(change);
        list->changes[list->n_changes++] = change;
    }
    buffer_consume(&watcher->queue, taken);
    return list;
}

int watcher_fd(const struct watcher *watcher)
{
    return watcher->inotify;
}

static bool is_network_mount(const char *path)
{
    static const uint32_t types[] = { NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB_SUPER_MAGIC,
                                      SMB2_SUPER_MAGIC, FUSE_SUPER_MAGIC };
    struct statfs system;

    if (statfs(path, &system) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

struct watcher *watcher_new(const char *folder, const Guest__Watch *options, struct error *err)
{
    if (!options->allow_network_mounts && is_network_mount(folder)) {
        error_format(err, ERR_INVALID, "%s is on a network mount, where changes may go unseen",
                     folder);
        return NULL;
    }
    int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify < 0) {
        path_format_error(err, "watch", folder);
        return NULL;
    }

    auto_watcher struct watcher *watcher = xcalloc(1, sizeof(*watcher));
    watcher->inotify = inotify;
    watcher->root = xstrdup(folder);
    watcher->recursive = options->recursive;
    watcher->include_entry = options->include_entry;
    return watch_folder(watcher, "", false, err) < 0 ? NULL : TAKE(watcher);
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    for (size_t i = 0; i < watcher->folder_count; i++)
        free(watcher->folders[i]);
    free(watcher->folders);
    free(watcher->root);
    buffer_release(&watcher->queue);
    fd_release(&watcher->inotify);
    free(watcher);
}
