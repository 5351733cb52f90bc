#include "up/requirements.h"

#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "up/account.h"

/* Enough for Postgres to start. The node itself refuses sandboxes that it has no room for. */
#define MIN_FREE_MIB 256

int require_root(const char *verb, struct error *err)
{
    if (geteuid() != 0)
        return error_set(err, ERR_FORBIDDEN, "'paddock %s' needs root: run it with sudo", verb);
    return 0;
}

/* Above the folder, only what lies in a place like /tmp can be a stranger's work. */
int require_trusted_folder(const char *dir, struct error *err)
{
    auto_free char *copy = xstrdup(dir);
    bool is_cluster = true;

    for (char *path = copy; strlen(path) > 1; path = dirname(path), is_cluster = false) {
        auto_free char *above = xasprintf("%s/..", path);
        struct stat own, parent;
        if (stat(path, &own) < 0 || stat(above, &parent) < 0)
            return error_system(err, "examine %s", path);

        if ((own.st_mode & S_IWOTH) && (is_cluster || !(own.st_mode & S_ISVTX)))
            return error_set(err, ERR_FORBIDDEN, "every user can write to %s: choose another --dir",
                             path);
        bool is_ours = own.st_uid == 0 || own.st_uid == account_of_caller().uid;
        if (!is_ours && (is_cluster || (parent.st_mode & S_IWOTH)))
            return error_set(err, ERR_FORBIDDEN,
                             "%s belongs to another user (uid %u): choose another --dir", path,
                             own.st_uid);
    }
    return 0;
}

int require_cgroups(struct error *err)
{
    if (access("/sys/fs/cgroup/cgroup.procs", W_OK) == 0 ||
        access("/sys/fs/cgroup/memory/cgroup.procs", W_OK) == 0)
        return 0;
    return error_set(err, ERR_UNSUPPORTED,
                     "no writable cgroups at /sys/fs/cgroup: run 'mount -t cgroup2 none "
                     "/sys/fs/cgroup', or in a container make it privileged");
}

int require_disk_space(const char *dir, struct error *err)
{
    struct statvfs disk;
    if (statvfs(dir, &disk) < 0)
        return error_system(err, "measure the free space in %s", dir);
    unsigned long long free_mib = (unsigned long long)disk.f_bavail * disk.f_frsize / MIB;
    if (free_mib < MIN_FREE_MIB)
        return error_set(err, ERR_NO_SPACE,
                         "not enough disk space in %s (%llu MiB free, %d needed): free some, or "
                         "choose another --dir",
                         dir, free_mib, MIN_FREE_MIB);
    return 0;
}

int require_template(const char *cache_dir, struct error *err)
{
    auto_free char *path = xasprintf("%s/templates", cache_dir);
    DIR *templates = opendir(path);
    bool found = false;
    for (const struct dirent *entry; templates && !found && (entry = readdir(templates));) {
        auto_free char *manifest = xasprintf("%s/%s/manifest.json", path, entry->d_name);
        found = access(manifest, R_OK) == 0;
    }
    if (templates)
        closedir(templates);
    if (!found)
        return error_set(err, ERR_NOT_FOUND,
                         "no template in %s: run 'sudo paddock prepare', or ops/up in a checkout",
                         path);
    return 0;
}

static int require_free_port(int port, const char *purpose, const char *flag, struct error *err)
{
    auto_free char *address = xasprintf("127.0.0.1:%d", port);
    auto_fd int listener = -1;
    if (socket_listen(address, &listener, err) == 0)
        return 0;
    if (err->code != ERR_EXISTS)
        return -1;
    return error_set(err, ERR_EXISTS,
                     "port %d (for %s) is in use: stop what listens there, or choose another %s",
                     port, purpose, flag);
}

int require_free_ports(int port, int metrics_port, struct error *err)
{
    if (require_free_port(port, "HTTP", "--port", err) < 0 ||
        require_free_port(port + 1, "HTTPS", "--port", err) < 0)
        return -1;
    if (!metrics_port)
        return 0;
    if (abs(metrics_port - port) < 2)
        return error_set(err, ERR_INVALID,
                         "--metrics-port takes %d and %d, and --port takes %d and %d: set them "
                         "at least two apart",
                         metrics_port, metrics_port + 1, port, port + 1);
    if (require_free_port(metrics_port, "the scheduler's metrics", "--metrics-port", err) < 0)
        return -1;
    return require_free_port(metrics_port + 1, "the node's metrics", "--metrics-port", err);
}
