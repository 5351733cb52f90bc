#include "up/layout.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <libgen.h>
#include <signal.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "client/local.h"
#include "up/process.h"

/* Longer than `up` takes to stop services that have to be killed. */
#define UP_GRACE_MS 45000

/* Record locks, because they name their holder and no child inherits them. */
enum lock_byte {
    LOCK_CLUSTER,
    LOCK_IS_UP,
};

int layout_init(struct layout *layout, struct arena *arena, const char *dir, struct error *err)
{
    auto_free char *real = realpath(dir, NULL);
    if (!real)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %m", dir);

    unsigned char digest[32];
    auto_buffer struct buffer name = { 0 };
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, real, strlen(real), digest) < 0)
        return error_set(err, ERR_INTERNAL, "GnuTLS has no SHA-256");
    hex_encode(&name, digest, 8);

    *layout = (struct layout){
        .arena = arena,
        .dir = arena_strdup(arena, real),
        .run = arena_printf(arena, LOCAL_CLUSTERS "/%s", name.data),
    };
    return 0;
}

int layout_make_folders(const struct layout *layout, struct error *err)
{
    static const struct {
        const char *name;
        mode_t mode;
    } folders[] = { { "run", 0755 }, { "log", 0755 }, { "tls", 0755 }, { "secrets", 0700 } };

    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        if (folder_make(layout_path(layout, folders[i].name), folders[i].mode, err) < 0)
            return -1;
    }
    return 0;
}

const char *layout_path(const struct layout *layout, const char *name)
{
    return arena_printf(layout->arena, "%s/%s", layout->dir, name);
}

const char *layout_run_path(const struct layout *layout, const char *name)
{
    return arena_printf(layout->arena, "%s/%s", layout->run, name);
}

int layout_program(struct arena *arena, const char *name, const char **path, struct error *err)
{
    auto_free char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_system(err, "find this program's folder");
    const char *found = arena_printf(arena, "%s/%s", dirname(self), name);
    if (access(found, X_OK) < 0)
        return error_set(err, ERR_NOT_FOUND, "%s is missing: run ops/up, which builds it", found);
    *path = found;
    return 0;
}

static int lock_open(const struct layout *layout, int *out, struct error *err)
{
    const char *path = layout_path(layout, "run/lock");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %m", path);
    *out = fd;
    return 0;
}

static bool lock_try(int fd, enum lock_byte last)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = LOCK_CLUSTER, .l_len = last + 1 };
    return fcntl(fd, F_SETLK, &range) == 0;
}

/* -1 if no `up` runs; 0 if it does, in a pid namespace that we cannot see into. */
static pid_t running_up(int fd)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = LOCK_IS_UP, .l_len = 1 };
    return fcntl(fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK ? range.l_pid : -1;
}

static bool is_contention(int number)
{
    return number == EAGAIN || number == EACCES;
}

int layout_lock_for_up(const struct layout *layout, int *lock, struct error *err)
{
    auto_fd int fd = -1;
    if (lock_open(layout, &fd, err) < 0)
        return -1;
    if (lock_try(fd, LOCK_IS_UP)) {
        *lock = fd_take(&fd);
        return 0;
    }
    if (!is_contention(errno))
        return error_system(err, "lock %s", layout->dir);

    pid_t holder = running_up(fd);
    if (holder < 0)
        return error_set(err, ERR_CONFLICT, "'paddock down' is at work in %s: wait for it to end",
                         layout->dir);
    return error_set(err, ERR_CONFLICT,
                     "Paddock is already running in %s (pid %d): stop it, or choose another --dir",
                     layout->dir, holder);
}

int layout_lock_for_down(const struct layout *layout, int *lock, struct error *err)
{
    auto_fd int fd = -1;
    if (lock_open(layout, &fd, err) < 0)
        return -1;
    while (!lock_try(fd, LOCK_CLUSTER)) {
        if (!is_contention(errno))
            return error_system(err, "lock %s", layout->dir);
        pid_t holder = running_up(fd);
        if (holder == 0)
            return error_set(err, ERR_CONFLICT,
                             "Paddock runs in %s from another pid namespace: stop it there",
                             layout->dir);
        auto_fd int process = holder > 0 ? process_open(holder) : -1;
        if (process >= 0 && running_up(fd) == holder)
            process_stop(process, SIGTERM, UP_GRACE_MS);
        else
            clock_sleep_ms(20); /* another `down` has it */
    }
    *lock = fd_take(&fd);
    return 0;
}
