#include "net/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"

static const char own_namespace[] = "/proc/thread-self/ns/net";

static int mount_new_namespace(const char *path, struct error *err)
{
    auto_netns int way_back = open(own_namespace, O_RDONLY | O_CLOEXEC);
    if (way_back < 0 || unshare(CLONE_NEWNET) < 0)
        return error_system(err, "make a network namespace");
    if (mount(own_namespace, path, NULL, MS_BIND, NULL) < 0)
        return error_system(err, "mount a network namespace at %s", path);
    return 0;
}

int netns_create(const char *path, struct error *err)
{
    int mount_point = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0400);
    if (mount_point < 0)
        return error_system(err, "create %s", path);
    close(mount_point);

    if (mount_new_namespace(path, err) < 0) {
        unlink(path);
        return -1;
    }
    return netns_open(path, err);
}

int netns_open(const char *path, struct error *err)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct statfs filesystem;
    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %m", path);
    if (filesystem.f_type != NSFS_MAGIC)
        return error_set(err, ERR_NOT_FOUND, "no network namespace is mounted at %s", path);
    return fd_take(&fd);
}

int netns_remove(const char *path, struct error *err)
{
    if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL && errno != ENOENT)
        return error_system(err, "unmount %s", path);
    /* Unlinking also detaches the copies that other mount namespaces have inherited. */
    if (unlink(path) < 0 && errno != ENOENT)
        return error_system(err, "remove %s", path);
    return 0;
}

int netns_enter(int ns, struct error *err)
{
    auto_fd int way_back = open(own_namespace, O_RDONLY | O_CLOEXEC);
    if (way_back < 0 || setns(ns, CLONE_NEWNET) < 0)
        return error_system(err, "enter a network namespace");
    return fd_take(&way_back);
}

void netns_leave(const int *way_back)
{
    if (*way_back < 0)
        return;
    /* A thread stranded among the sandboxes would open the agent's next sockets there. */
    if (setns(*way_back, CLONE_NEWNET) < 0)
        abort();
    close(*way_back);
}

static int sysctl_open(const char *key, int flags)
{
    auto_free char *path = xasprintf("/proc/sys/net/%s", key);
    return open(path, flags | O_CLOEXEC);
}

int netns_sysctl_set(const char *key, const char *value, struct error *err)
{
    auto_fd int fd = sysctl_open(key, O_WRONLY);
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL,
                         "set /proc/sys/net/%s: %m", key);
    return 0;
}

bool netns_sysctl_is_on(const char *key)
{
    auto_fd int fd = sysctl_open(key, O_RDONLY);
    char digit = '0';
    return fd >= 0 && read(fd, &digit, 1) == 1 && digit != '0';
}

int netns_disable_ipv6(const char *link, struct error *err)
{
    auto_free char *key = xasprintf("ipv6/conf/%s/disable_ipv6", link);
    if (netns_sysctl_set(key, "1", err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    return 0;
}
