#include "net/forwarding.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "net/netns.h"

#define RECORDS "/run/paddock-net"
#define RECORD_MAX MIB

/* The links that forwarded before, as "\nNAME\nNAME\n". "default" counts as a link. */
struct record {
    char name[32];
    struct buffer links;
};

static void record_release(struct record *record)
{
    buffer_release(&record->links);
}
#define auto_record __attribute__((cleanup(record_release)))

/* ERR_NOT_FOUND leaves the name set. Unlike its inode, a namespace's cookie is never used again. */
static int record_read(int lock, struct record *record, struct error *err)
{
    auto_fd int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t cookie = 0;
    socklen_t size = sizeof cookie;
    if (probe < 0 || getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) < 0)
        return error_system(err, "identify the network namespace (needs Linux 5.14)");
    snprintf(record->name, sizeof record->name, "forwarding-%" PRIu64, cookie);
    return file_read(lock, record->name, RECORD_MAX, &record->links, err);
}

static bool record_has(const struct record *record, const char *link)
{
    auto_free char *line = xasprintf("\n%s\n", link);
    return strstr(buffer_text(&record->links), line);
}

static int record_remove(int lock, const struct record *record, struct error *err)
{
    if (unlinkat(lock, record->name, 0) < 0 && errno != ENOENT)
        return error_system(err, "remove " RECORDS "/%s", record->name);
    return 0;
}

typedef int link_fn(const char *link, const char *key, struct record *record, struct error *err);

static int each_link(link_fn *visit, struct record *record, struct error *err)
{
    DIR *links = opendir("/proc/sys/net/ipv4/conf");
    if (!links)
        return error_system(err, "list /proc/sys/net/ipv4/conf");

    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(links));) {
        const char *link = entry->d_name;
        if (text_equal(link, ".") || text_equal(link, "..") || text_equal(link, "all"))
            continue;
        auto_free char *key = xasprintf("ipv4/conf/%s/forwarding", link);
        if (visit(link, key, record, err) < 0 && err->code != ERR_NOT_FOUND) /* links come and go */
            result = -1;
    }
    closedir(links);
    return result;
}

static int note_if_on(const char *link, const char *key, struct record *record,
                      UNUSED struct error *err)
{
    if (netns_sysctl_is_on(key))
        buffer_printf(&record->links, "%s\n", link);
    return 0;
}

static int switch_on(UNUSED const char *link, const char *key, UNUSED struct record *record,
                     struct error *err)
{
    return netns_sysctl_set(key, "1", err);
}

static int switch_back(const char *link, const char *key, struct record *record, struct error *err)
{
    return record_has(record, link) ? 0 : netns_sysctl_set(key, "0", err);
}

static bool host_is_router(void)
{
    return netns_sysctl_is_on("ipv4/ip_forward");
}

int forwarding_lock(struct error *err)
{
    if (folder_make(RECORDS, 0700, err) < 0)
        return -1;
    auto_fd int folder = open(RECORDS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX) < 0)
        return error_system(err, "lock " RECORDS);
    return fd_take(&folder);
}

static int record_make(int lock, struct record *record, struct error *err)
{
    buffer_puts(&record->links, "\n");
    if (each_link(note_if_on, record, err) < 0)
        return -1;
    return file_replace(lock, record->name, record->links.data, record->links.len, 0600, err);
}

int forwarding_survey(int lock, bool *borrowed, struct buffer *indexes, struct error *err)
{
    auto_record struct record record = { 0 };
    bool recorded = record_read(lock, &record, err) == 0;
    if (!recorded && err->code != ERR_NOT_FOUND)
        return -1;

    *borrowed = !host_is_router();
    if (!*borrowed)
        return record_remove(lock, &record, err);
    if (!recorded && record_make(lock, &record, err) < 0)
        return -1;

    for (char *rest = record.links.data, *link; (link = strsep(&rest, "\n"));) {
        unsigned index = *link ? if_nametoindex(link) : 0;
        if (index > 0)
            buffer_printf(indexes, "%u, ", index);
    }
    return 0;
}

int forwarding_borrow(struct error *err)
{
    /* First, so that a link made during the walk is not missed. */
    if (netns_sysctl_set("ipv4/conf/default/forwarding", "1", err) < 0)
        return -1;
    return each_link(switch_on, NULL, err);
}

int forwarding_restore(int lock, struct error *err)
{
    auto_record struct record record = { 0 };
    if (record_read(lock, &record, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!host_is_router() && each_link(switch_back, &record, err) < 0)
        return -1;
    return record_remove(lock, &record, err);
}
