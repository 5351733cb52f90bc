/* Write: into a draft beside the file, which takes its place once it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/id.h"
#include "base/text.h"
#include "file/calls.h"
#include "file/entry.h"
#include "file/path.h"

enum {
    STALL_MS = 60000 /* for the reader of a FIFO */
};

#define auto_upload __attribute__((cleanup(upload_release)))

struct upload {
    const char *path; /* with links followed */
    bool exists;
    struct stat old;
    const char *draft; /* NULL if the file is written in place */
    int fd;
};

static void upload_release(struct upload *upload)
{
    fd_release(&upload->fd);
    if (upload->draft)
        unlink(upload->draft);
}

/* As open would, also through a link to a file that is not there yet. */
static int find_target(struct upload *upload, const char *path, struct arena *arena,
                       struct error *err)
{
    for (int links = 0; links < LINKS_MAX; links++) {
        upload->path = path;
        upload->exists = lstat(path, &upload->old) == 0;
        if (!upload->exists)
            return errno == ENOENT ? 0 : path_fail(err, "write", path);
        if (!S_ISLNK(upload->old.st_mode))
            return 0;
        const char *target = path_read_link(path, arena);
        if (!*target)
            break;
        path = target[0] == '/' ? target : path_join(path_parent(path, arena), target, arena);
        errno = ELOOP;
    }
    return path_fail(err, "write", path);
}

static int open_upload(struct upload *upload, const struct account *user, struct arena *arena,
                       struct error *err)
{
    int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

    if (upload->exists && S_ISDIR(upload->old.st_mode))
        return error_set(err, ERR_INVALID, "%s is a directory", upload->path);
    if (upload->exists && (!S_ISREG(upload->old.st_mode) || file_is_generated(upload->path))) {
        upload->fd = open(upload->path, flags);
        return upload->fd < 0 ? path_fail(err, "write", upload->path) : 0;
    }

    if (!upload->exists && path_make_parents(upload->path, user, err) < 0)
        return -1;
    const char *prefix = upload->exists ? DRAFT_OF_OLD_FILE : DRAFT_OF_NEW_FILE;
    const char *name = arena_printf(arena, "%s%s", prefix, id_new().text);
    const char *draft = path_join(path_parent(upload->path, arena), name, arena);
    upload->fd = open(draft, flags | O_CREAT | O_EXCL, 0600);
    if (upload->fd < 0)
        return path_fail(err, "write", upload->path);
    upload->draft = draft;
    return 0;
}

static int write_data(const void *context, struct bytes data, struct error *err)
{
    const struct upload *upload = context;

    while (data.len > 0) {
        ssize_t written = write(upload->fd, data.data, data.len);
        if (written < 0 && errno != EAGAIN)
            return path_fail(err, "write", upload->path);
        if (written < 0 && fd_wait(upload->fd, POLLOUT, deadline_in(STALL_MS), err) < 0)
            return error_wrap(err, "write %s", upload->path);
        data = bytes_after(data, (size_t)MAX(written, 0));
    }
    return 0;
}

static int receive(struct session *session, const struct upload *upload, const Guest__Write *write,
                   struct error *err)
{
    if (write_data(upload, (struct bytes){ write->data.data, write->data.len }, err) < 0)
        return -1;
    return write->more ? session_take_chunks(session, write_data, upload, err) : 0;
}

/* Applies what the request says of mode and attributes to `file`. */
static int apply_options(const char *file, const char *shown, const Guest__Write *write,
                         struct error *err)
{
    auto_arena struct arena arena = { 0 };
    Guest__Attribute **old = NULL;
    size_t old_count =
        *write->drop_attributes ? attributes_read(file, write->drop_attributes, &old, &arena) : 0;

    for (size_t i = 0; i < old_count; i++)
        if (removexattr(file, old[i]->name) < 0)
            return path_fail(err, "remove metadata from", shown);
    for (size_t i = 0; i < write->n_attributes; i++) {
        const Guest__Attribute *set = write->attributes[i];
        if (setxattr(file, set->name, set->value.data, set->value.len, 0) < 0)
            return path_fail(err, "set metadata on", shown);
    }
    if (write->permissions_case && chmod(file, write->mode & ALLPERMS) < 0)
        return path_fail(err, "set the mode of", shown);
    return 0;
}

static int give_rights(const struct upload *upload, const struct account *user, struct error *err)
{
    if (upload->exists)
        return entry_copy_rights(upload->path, &upload->old, upload->draft, err);
    if (path_give(upload->draft, user, err) < 0)
        return -1;
    return chmod(upload->draft, 0644) < 0 ? path_fail(err, "set the mode of", upload->path) : 0;
}

static int commit(struct upload *upload, const struct account *user, const Guest__Write *write,
                  struct error *err)
{
    if (close(fd_take(&upload->fd)) < 0)
        return path_fail(err, "write", upload->path);
    if (!upload->draft)
        return apply_options(upload->path, upload->path, write, err);
    if (give_rights(upload, user, err) < 0 ||
        apply_options(upload->draft, upload->path, write, err) < 0)
        return -1;

    if (rename(upload->draft, upload->path) == 0) {
        upload->draft = NULL;
        return 0;
    }
    if (errno != EBUSY)
        return path_fail(err, "write", upload->path);
    /* It is a mount point, as /etc/hosts often is, so it can only be overwritten. */
    if (content_copy(upload->draft, upload->path, err) < 0)
        return -1;
    return apply_options(upload->path, upload->path, write, err);
}

int write_at(struct session *session, const Guest__Write *write, const struct place *place,
             struct error *err)
{
    auto_upload struct upload upload = { .fd = -1 };

    if (!*write->path || text_ends_with(write->path, "/"))
        return error_set(err, ERR_INVALID, "'%s' does not name a file", write->path);
    if (find_target(&upload, place->path, &session->arena, err) < 0 ||
        open_upload(&upload, &place->user, &session->arena, err) < 0 ||
        receive(session, &upload, write, err) < 0 || commit(&upload, &place->user, write, err) < 0)
        return -1;
    return entry_reply(session, place->path, &place->accounts, err);
}

int handle_write(struct session *session, const Guest__Request *request, struct error *err)
{
    struct place place;

    if (place_find(&place, request->write->path, request->write->user, &session->arena, err) < 0)
        return -1;
    return write_at(session, request->write, &place, err);
}
