/*
 * File calls that cannot leave a folder. Following the path's links first gives a clear refusal.
 * The call then runs with the folder as its thread's root, so a link that is swapped in meanwhile
 * leads nowhere else either.
 */
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/text.h"
#include "file/calls.h"

/* As realpath, but the end of the path need not exist. NULL for a loop of links. */
static const char *follow_links(const char *path, struct arena *arena)
{
    const char *reached = "/";
    char *rest = arena_strdup(arena, path);

    for (int links = 0; rest;) {
        const char *part = strsep(&rest, "/");
        if (text_equal(part, "..")) {
            reached = path_parent(reached, arena);
            continue;
        }
        const char *next = path_join(reached, text_equal(part, ".") ? "" : part, arena);
        const char *target = path_read_link(next, arena);
        if (!*target) {
            reached = next;
            continue;
        }
        if (++links > LINKS_MAX)
            return NULL;
        reached = *target == '/' ? "/" : reached;
        rest = arena_printf(arena, "%s/%s", target, rest ? rest : "");
    }
    return reached;
}

static int place_beneath(struct place *place, const char *root, const char *path, const char *user,
                         struct arena *arena, struct error *err)
{
    if (place_find(place, root, user, arena, err) < 0 ||
        path_make_parents(path_join(root, "x", arena), &place->user, err) < 0)
        return -1;

    const char *real = follow_links(*path == '/' ? path : path_join(root, path, arena), arena);
    if (!real)
        return error_set(err, ERR_INVALID, "%.400s leads through too many links", path);
    const char *below = text_after(real, root);
    if (!below || (*below && *below != '/'))
        return error_set(err, ERR_FORBIDDEN, "%.400s leads outside %s", path, root);
    place->path = arena_printf(arena, ".%s", below);
    place->is_confined = true;
    return 0;
}

static int act(struct session *session, const Guest__Request *request, const struct place *place,
               struct error *err)
{
    if (request->call_case == GUEST__REQUEST__CALL_LIST)
        return list_at(session, request->list, place, err);
    if (request->call_case == GUEST__REQUEST__CALL_READ)
        return read_at(session, request->read, place, err);
    return write_at(session, request->write, place, err);
}

static int act_inside(struct session *session, const char *root, const Guest__Request *request,
                      const struct place *place, struct error *err)
{
    auto_fd int outside = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_fd int inside = open(root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (outside < 0 || inside < 0 || unshare(CLONE_FS) < 0)
        return path_fail(err, "enter", root);
    bool has_entered = fchdir(inside) == 0 && chroot(".") == 0;
    int result = has_entered ? act(session, request, place, err) : path_fail(err, "enter", root);
    /* This worker's next call must not act on the wrong files. */
    if (fchdir(outside) < 0 || (has_entered && chroot(".") < 0))
        abort();
    return result;
}

static bool find_subject(const Guest__Request *request, const char **path, const char **user)
{
    switch (request ? request->call_case : GUEST__REQUEST__CALL__NOT_SET) {
    case GUEST__REQUEST__CALL_LIST:
        *path = request->list->path;
        *user = request->list->user;
        return true;
    case GUEST__REQUEST__CALL_READ:
        *path = request->read->path;
        *user = request->read->user;
        return true;
    case GUEST__REQUEST__CALL_WRITE:
        *path = request->write->path;
        *user = request->write->user;
        return true;
    default:
        return false;
    }
}

int handle_confined(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Confined *confined = request->confined;
    const char *path, *user;
    struct place place;

    if (!find_subject(confined->request, &path, &user))
        return error_set(err, ERR_UNSUPPORTED, "only List, Read and Write can be confined");
    if (place_beneath(&place, confined->root, path, user, &session->arena, err) < 0)
        return -1;
    return act_inside(session, confined->root, confined->request, &place, err);
}
