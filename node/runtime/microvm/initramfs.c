/* A cpio archive in the "newc" format. */
#include "runtime/microvm/initramfs.h"

#include <sys/stat.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "wire/boot.h"

#define MODULE_MAX_BYTES (64 * MIB)

static void append_padded(struct buffer *archive, const void *data, size_t len)
{
    buffer_append(archive, data, len);
    buffer_append(archive, "\0\0\0", -archive->len % 4);
}

static void add_entry(struct buffer *archive, const char *path, mode_t mode,
                      const struct buffer *content)
{
    size_t len = content ? content->len : 0;

    /* Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum. */
    buffer_printf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 1, 0, len,
                  0, strlen(path) + 1, 0);
    append_padded(archive, path, strlen(path) + 1);
    if (len)
        append_padded(archive, content->data, len);
}

static int add_modules(const struct kit *kit, struct buffer *archive, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, arena_printf(&arena, "%s/modules", kit->root), err);
    if (!names)
        return -1;

    add_entry(archive, BOOT_MODULES_FOLDER, S_IFDIR | 0755, NULL);
    for (; *names; names++) {
        auto_buffer struct buffer module = { 0 };
        const char *path = arena_printf(&arena, "%s/modules/%s", kit->root, *names);
        if (file_read(AT_FDCWD, path, MODULE_MAX_BYTES, &module, err) < 0)
            return -1;
        add_entry(archive, arena_printf(&arena, BOOT_MODULES_FOLDER "/%s", *names), S_IFREG | 0644,
                  &module);
    }
    return 0;
}

int initramfs_write(const struct kit *kit, const char *path, struct error *err)
{
    auto_buffer struct buffer archive = { 0 };

    add_entry(&archive, BOOT_GUEST_FOLDER, S_IFDIR | 0755, NULL);
    add_entry(&archive, GUEST_PATH, S_IFREG | 0755, &kit->guest);
    if (add_modules(kit, &archive, err) < 0)
        return -1;
    add_entry(&archive, "TRAILER!!!", 0, NULL);

    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (file < 0 || fchmod(file, 0444) < 0)
        return error_system(err, "create %s", path);
    return fd_write_all(file, archive.data, archive.len, NO_DEADLINE, err);
}
