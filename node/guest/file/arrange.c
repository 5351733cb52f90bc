/* MakeDir, Move and Remove. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "file/calls.h"
#include "file/entry.h"
#include "file/path.h"

static int remove_tree(const char *path, struct error *err)
{
    return file_remove_tree(path, err) < 0 ? path_fail(err, "remove", path) : 0;
}

int handle_make_dir(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__MakeDir *make = request->make_dir;
    struct place place;
    struct stat status;

    if (place_find(&place, make->path, make->user, &session->arena, err) < 0 ||
        path_make_parents(place.path, &place.user, err) < 0)
        return -1;
    if (mkdir(place.path, make->permissions_case ? 0700 : 0755) < 0) {
        if (errno != EEXIST)
            return path_fail(err, "make the folder", place.path);
        if (stat(place.path, &status) == 0 && S_ISDIR(status.st_mode))
            return error_set(err, ERR_EXISTS, "directory already exists: %s", place.path);
        return error_set(err, ERR_INVALID, "%s exists and is not a directory", place.path);
    }
    if (path_give(place.path, &place.user, err) < 0)
        return -1;
    if (make->permissions_case && chmod(place.path, make->mode & ALLPERMS) < 0)
        return path_fail(err, "set the mode of", place.path);
    return entry_reply(session, place.path, &place.accounts, err);
}

static int copy_link(const char *from, const struct stat *status, const char *to, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *target = path_read_link(from, &arena);

    if (!*target || symlink(target, to) < 0 || lchown(to, status->st_uid, status->st_gid) < 0)
        return path_fail(err, "move", from);
    return 0;
}

static int copy_tree(const char *from, const char *to, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct names names = { 0 };
    struct stat status;

    if (lstat(from, &status) < 0)
        return path_fail(err, "move", from);
    if (S_ISLNK(status.st_mode))
        return copy_link(from, &status, to, err);

    if (S_ISDIR(status.st_mode) ? mkdir(to, 0700) < 0
                                : mknod(to, (status.st_mode & S_IFMT) | 0600, status.st_rdev) < 0)
        return path_fail(err, "move", from);
    if ((S_ISREG(status.st_mode) && content_copy(from, to, err) < 0) ||
        (S_ISDIR(status.st_mode) && path_list(from, &names, &arena, err) < 0))
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (copy_tree(path_join(from, names.items[i], &arena),
                      path_join(to, names.items[i], &arena), err) < 0)
            return -1;

    if (utimensat(AT_FDCWD, to, (struct timespec[]){ status.st_atim, status.st_mtim }, 0) < 0)
        return path_fail(err, "move", from);
    return entry_copy_rights(from, &status, to, err);
}

/* Needed between file systems, and for a folder that comes from an overlay's image. */
static int move_by_copy(const char *from, const char *to, struct arena *arena, struct error *err)
{
    const char *name = arena_printf(arena, DRAFT_OF_NEW_FILE "%s", id_new().text);
    const char *draft = path_join(path_parent(to, arena), name, arena);
    struct error ignored;

    int result = copy_tree(from, draft, err);
    if (result == 0 && rename(draft, to) < 0)
        result = path_fail(err, "move to", to);
    if (result < 0) {
        remove_tree(draft, &ignored);
        return -1;
    }
    return remove_tree(from, err);
}

int handle_move(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Move *move = request->move;
    struct place place;
    struct stat status;

    if (!*move->path || !*move->destination)
        return error_set(err, ERR_INVALID, "a move needs a source and a destination");
    if (place_find(&place, move->path, move->user, &session->arena, err) < 0)
        return -1;
    if (lstat(place.path, &status) < 0)
        return path_fail(err, "move", place.path);

    const char *destination = path_resolve(move->destination, &place.user, &session->arena);
    if (text_after(destination, arena_printf(&session->arena, "%s/", place.path)) ||
        text_equal(place.path, "/"))
        return error_set(err, ERR_INVALID, "cannot move %s into itself", place.path);
    if (path_make_parents(destination, &place.user, err) < 0)
        return -1;
    if (rename(place.path, destination) < 0) {
        if (errno != EXDEV)
            return path_fail(err, "move to", destination);
        if (move_by_copy(place.path, destination, &session->arena, err) < 0)
            return -1;
    }
    return entry_reply(session, destination, &place.accounts, err);
}

int handle_remove(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Remove *remove = request->remove;
    struct place place;

    if (!*remove->path) /* it would mean the home folder */
        return error_set(err, ERR_INVALID, "the path to remove is empty");
    if (place_find(&place, remove->path, remove->user, &session->arena, err) < 0)
        return -1;
    if (text_equal(place.path, "/"))
        return error_set(err, ERR_INVALID, "the root directory cannot be removed");
    return remove_tree(place.path, err);
}
