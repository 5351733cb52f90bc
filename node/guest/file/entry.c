#include "file/entry.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "file/path.h"
#include "wire/message.h"

enum {
    NS_PER_S = 1000000000
};

static Guest__Attribute *attribute_read(const char *path, char *name, struct arena *arena)
{
    ssize_t len = getxattr(path, name, NULL, 0);
    if (len < 0)
        return NULL;

    Guest__Attribute *attribute = MESSAGE_NEW(arena, guest__attribute);
    attribute->name = name;
    attribute->value.data = arena_alloc(arena, (size_t)len + 1);
    len = getxattr(path, name, attribute->value.data, (size_t)len + 1);
    attribute->value.len = (size_t)len;
    return len < 0 ? NULL : attribute;
}

size_t attributes_read(const char *path, const char *prefix, Guest__Attribute ***out,
                       struct arena *arena)
{
    ssize_t len = listxattr(path, NULL, 0);
    size_t count = 0;

    if (len <= 0)
        return 0;
    char *names = arena_alloc(arena, (size_t)len + 1);
    len = listxattr(path, names, (size_t)len);
    if (len <= 0)
        return 0;

    *out = ARENA_NEW(arena, Guest__Attribute *, (size_t)len / 2); /* a name takes 2 bytes or more */
    for (char *name = names; name < names + len; name += strlen(name) + 1) {
        Guest__Attribute *attribute =
            text_after(name, prefix) ? attribute_read(path, name, arena) : NULL;
        if (attribute)
            (*out)[count++] = attribute;
    }
    return count;
}

int entry_copy_rights(const char *original, const struct stat *status, const char *copy,
                      struct error *err)
{
    auto_arena struct arena arena = { 0 };
    Guest__Attribute **attributes = NULL;

    if (chown(copy, status->st_uid, status->st_gid) < 0 ||
        chmod(copy, status->st_mode & ALLPERMS) < 0)
        return path_fail(err, "keep the owner and mode of", original);

    size_t count = attributes_read(original, "", &attributes, &arena);
    for (size_t i = 0; i < count; i++) {
        const Guest__Attribute *kept = attributes[i];
        /* The kernel's own may be refused, as they would be to cp. */
        if (setxattr(copy, kept->name, kept->value.data, kept->value.len, 0) < 0 &&
            text_after(kept->name, "user."))
            return path_fail(err, "keep the attributes of", original);
    }
    return 0;
}

bool file_is_generated(const char *path)
{
    struct statfs system;

    return statfs(path, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

int content_copy(const char *from, const char *to, struct error *err)
{
    auto_fd int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return path_fail(err, "read", from);
    auto_fd int target = open(to, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (target < 0)
        return path_fail(err, "write", to);

    ssize_t sent;
    while ((sent = sendfile(target, source, NULL, MIB)) > 0)
        continue;
    return sent < 0 ? path_fail(err, "write", to) : 0;
}

static Guest__FileType type_of(mode_t mode)
{
    if (S_ISREG(mode))
        return GUEST__FILE_TYPE__REGULAR;
    if (S_ISDIR(mode))
        return GUEST__FILE_TYPE__DIRECTORY;
    return S_ISLNK(mode) ? GUEST__FILE_TYPE__BROKEN_LINK : GUEST__FILE_TYPE__OTHER;
}

static void follow_link(Guest__Entry *entry, struct stat *status, struct arena *arena)
{
    char target[PATH_MAX];
    struct stat followed;

    entry->is_link = true;
    if (stat(entry->path, &followed) == 0)
        *status = followed;
    entry->link_target = realpath(entry->path, target) ? arena_strdup(arena, target)
                                                       : path_read_link(entry->path, arena);
}

Guest__Entry *entry_describe(const char *path, const struct accounts *accounts, struct arena *arena,
                             struct error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0) {
        path_format_error(err, "find", path);
        return NULL;
    }

    Guest__Entry *entry = MESSAGE_NEW(arena, guest__entry);
    entry->path = arena_strdup(arena, path);
    if (S_ISLNK(status.st_mode))
        follow_link(entry, &status, arena);
    entry->type = type_of(status.st_mode);
    entry->size = (uint64_t)status.st_size;
    entry->mode = status.st_mode;
    entry->uid = status.st_uid;
    entry->gid = status.st_gid;
    entry->owner = accounts_user_name(accounts, status.st_uid, arena);
    entry->group = accounts_group_name(accounts, status.st_gid, arena);
    /* Unsigned, since a file may claim a time that overflows. */
    entry->modified_ns =
        (int64_t)((uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec);
    entry->n_attributes = attributes_read(path, "user.", &entry->attributes, arena);
    return entry;
}

int entry_reply(struct session *session, const char *path, const struct accounts *accounts,
                struct error *err)
{
    session->reply.result_case = GUEST__REPLY__RESULT_ENTRY;
    session->reply.entry = entry_describe(path, accounts, &session->arena, err);
    return session->reply.entry ? 0 : -1;
}
