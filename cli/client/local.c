#include "client/local.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "client/env_file.h"

struct search {
    struct arena *arena;
    const char *url;
    struct local_cluster best;
    size_t matches;
    const char *closed_dir; /* of a cluster whose key is another user's */
};

static const char *read_link(struct arena *arena, const char *path)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof target);
    return len < 0 ? NULL : arena_memdup(arena, target, (size_t)len);
}

/* The file of an `up` that was killed names a port that may be anybody's by now. */
static bool is_held(int fd)
{
    struct flock range = { .l_type = F_RDLCK };
    return fcntl(fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static void consider(struct search *search, const char *folder)
{
    struct arena *arena = search->arena;
    const char *network = read_link(arena, arena_printf(arena, "%s" LOCAL_NETWORK_LINK, folder));
    const char *dir = read_link(arena, arena_printf(arena, "%s" LOCAL_DIR_LINK, folder));
    const char *env_path = arena_printf(arena, "%s" LOCAL_ENV, folder);
    if (!dir || !text_equal(network, read_link(arena, OWN_NETWORK)))
        return;

    auto_fd int fd = open(env_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        search->closed_dir = dir;
    auto_buffer struct buffer env = { 0 };
    if (fd < 0 || !is_held(fd) ||
        file_read(AT_FDCWD, env_path, 64 * KIB, &env, &(struct error){ 0 }) < 0)
        return;

    const struct local_cluster found = {
        .url = env_file_value(arena, buffer_text(&env), "PADDOCK_URL"),
        .api_key = env_file_value(arena, buffer_text(&env), "PADDOCK_API_KEY"),
        .dir = dir,
    };
    if (search->url && !text_equal(search->url, found.url))
        return;
    if (search->matches++ == 0 || text_equal(dir, DEFAULT_CLUSTER_DIR))
        search->best = found;
}

int local_cluster_find(struct arena *arena, const char *url, struct local_cluster *out,
                       struct error *err)
{
    struct search search = { arena, url };
    glob_t folders = { 0 };
    glob(LOCAL_CLUSTERS "/*/", 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        consider(&search, folders.gl_pathv[i]);
    globfree(&folders);

    if (search.matches == 0 && url)
        return error_set(err, ERR_NOT_FOUND, "no API key for %s: set PADDOCK_API_KEY", url);
    if (search.matches == 0 && search.closed_dir)
        return error_set(err, ERR_FORBIDDEN,
                         "the cluster in %s was started by another user: use sudo, or set "
                         "PADDOCK_URL and PADDOCK_API_KEY",
                         search.closed_dir);
    if (search.matches == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "no cluster is running here: start one with 'sudo paddock up', use "
                         "'paddock login URL', or set PADDOCK_URL and PADDOCK_API_KEY");
    if (search.matches > 1 && !text_equal(search.best.dir, DEFAULT_CLUSTER_DIR))
        return error_set(err, ERR_CONFLICT,
                         "%zu clusters are running here: choose one by sourcing its env file, such "
                         "as %s/env",
                         search.matches, search.best.dir);
    *out = search.best;
    return 0;
}
