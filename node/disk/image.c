#include "disk/image.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "process/spawn.h"

#define STEP_BYTES ((off_t)(16 * MIB)) /* between looks at the patience */

static int copy_range(int from, int to, off_t start, off_t end, struct patience patience,
                      struct error *err)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return error_system(err, "seek in a disk image");

    while (start < end) {
        ssize_t copied = sendfile(to, from, &start, (size_t)MIN(end - start, STEP_BYTES));
        if (copied < 0)
            return error_system(err, "copy a disk image");
        if (copied == 0)
            return error_set(err, ERR_INTERNAL, "a disk image shrank while it was copied");
        if (patience_check(patience, err) < 0)
            return -1;
    }
    return 0;
}

static int copy_data(int from, int to, struct patience patience, struct error *err)
{
    for (off_t end = 0;;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            return 0;
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) < 0)
            return error_system(err, "find the data in a disk image");
        if (copy_range(from, to, start, end, patience, err) < 0)
            return -1;
    }
}

int image_copy(const char *from, const char *to, mode_t mode, struct patience patience,
               struct error *err)
{
    struct stat file;
    auto_fd int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0 || fstat(source, &file) < 0)
        return error_system(err, "open %s", from);

    auto_fd int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || fchmod(copy, mode) < 0)
        return error_system(err, "create %s", to);
    if (ioctl(copy, FICLONE, source) == 0)
        return 0;
    if (ftruncate(copy, file.st_size) < 0)
        return error_system(err, "size %s", to);
    return copy_data(source, copy, patience, err);
}

static int format_blank(const char *blank, uint64_t size_mib, struct patience patience,
                        struct error *err)
{
    auto_free char *mkfs = spawn_find_program("mkfs.ext4");
    if (!mkfs)
        return error_set(err, ERR_UNSUPPORTED, "mkfs.ext4 is missing: install e2fsprogs");

    /* Holes read as zeros, so the inode tables and the journal need not be written. */
    auto_free char *draft = xasprintf("%s.draft", blank);
    auto_free char *size = xasprintf("%" PRIu64 "M", size_mib);
    const char *argv[] = {
        mkfs,     "-qF",
        "-m0",    "-b4096",
        "-i8192", "-I256",
        "-O",     "^resize_inode,sparse_super2",
        "-E",     "lazy_itable_init=1,lazy_journal_init=1,num_backup_sb=0",
        draft,    size,
        NULL,
    };
    unlink(draft);
    if (spawn_run(&(struct spawn){ .argv = argv, .patience = patience }, err) < 0 ||
        file_sync(AT_FDCWD, draft, err) < 0)
        return -1;
    return rename(draft, blank) < 0 ? error_system(err, "keep %s", blank) : 0;
}

static int ensure_blank(const char *folder, const char *blank, uint64_t size_mib,
                        struct patience patience, struct error *err)
{
    static pthread_mutex_t formatting = PTHREAD_MUTEX_INITIALIZER;

    if (access(blank, F_OK) == 0)
        return 0;
    if (folder_make(folder, 0700, err) < 0)
        return -1;

    pthread_mutex_lock(&formatting);
    int result = access(blank, F_OK) == 0 ? 0 : format_blank(blank, size_mib, patience, err);
    pthread_mutex_unlock(&formatting);
    return result;
}

int image_create_ext4(const char *node_dir, const char *path, uint64_t size_mib,
                      struct patience patience, struct error *err)
{
    auto_free char *folder = xasprintf("%s/blanks", node_dir);
    auto_free char *blank = xasprintf("%s/ext4-%" PRIu64 ".img", folder, size_mib);

    if (ensure_blank(folder, blank, size_mib, patience, err) < 0)
        return -1;
    return image_copy(blank, path, 0600, patience, err);
}

uint64_t image_used_bytes(const char *path)
{
    struct stat file;
    return stat(path, &file) < 0 ? 0 : (uint64_t)file.st_blocks * 512;
}
