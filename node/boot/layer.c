#include <archive.h>
#include <archive_entry.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot.h"

#define BLOCK_SIZE (256 * 1024)

/* Returns false at the end of the archive or of an entry's data. A warning would be a lost owner or
 * attribute, so it counts as a failure. */
static bool check(struct archive *archive, la_ssize_t result)
{
    if (result < ARCHIVE_OK)
        errx(1, "%s", archive_error_string(archive));
    return result != ARCHIVE_EOF;
}

static bool is_zeros(int fd, off_t offset)
{
    static const char zeros[BLOCK_SIZE];
    static char block[BLOCK_SIZE];

    /* Data mostly shows in its first bytes, and is then not read twice. */
    if (pread(fd, block, 64, offset) != 64 || memcmp(block, zeros, 64) != 0)
        return false;
    return pread(fd, block, BLOCK_SIZE, offset) == BLOCK_SIZE && !memcmp(block, zeros, BLOCK_SIZE);
}

/* gVisor does not tell where a file's holes are, and one file may look larger than the disk. */
static void find_holes(struct archive_entry *entry)
{
    off_t size = archive_entry_size(entry);
    int fd = size < BLOCK_SIZE ? -1 : open(archive_entry_pathname(entry), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;

    off_t data_start = 0;
    archive_entry_sparse_clear(entry);
    for (off_t offset = 0; offset < size; offset += BLOCK_SIZE) {
        if (!is_zeros(fd, offset))
            continue;
        if (offset > data_start)
            archive_entry_sparse_add_entry(entry, data_start, offset - data_start);
        data_start = offset + BLOCK_SIZE;
    }
    if (data_start > 0)
        archive_entry_sparse_add_entry(entry, data_start, size - data_start);
    close(fd);
}

static void pack_data(struct archive *disk, struct archive *tar)
{
    static char buffer[BLOCK_SIZE];

    for (;;) {
        la_ssize_t length = archive_read_data(disk, buffer, sizeof buffer);
        check(disk, length);
        if (length == 0)
            return;
        check(tar, archive_write_data(tar, buffer, (size_t)length));
    }
}

static void pack_entry(struct archive *disk, struct archive *tar,
                       struct archive_entry_linkresolver *links, struct archive_entry *entry)
{
    if (archive_entry_filetype(entry) == AE_IFSOCK)
        return; /* its listener does not survive a new boot either */

    /* libarchive would pack it, and then fail to unpack the whole disk. */
    const char *path = archive_entry_pathname(entry);
    if (strlen(path) >= PATH_MAX)
        errx(1, "a path of over %d bytes cannot be saved without memory: %.100s...", PATH_MAX - 2,
             path + 1);

    struct archive_entry *unused = NULL;
    archive_entry_linkify(links, &entry, &unused);
    bool has_data = archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0;
    if (has_data)
        find_holes(entry);
    check(tar, archive_write_header(tar, entry));
    if (has_data)
        pack_data(disk, tar);
}

void layer_pack(int fd)
{
    struct archive *disk = archive_read_disk_new();
    struct archive *tar = archive_write_new();
    struct archive_entry_linkresolver *links = archive_entry_linkresolver_new();
    struct archive_entry *entry = archive_entry_new();
    if (!disk || !tar || !links || !entry)
        errx(1, "out of memory");

    check(tar, archive_write_set_format_pax(tar));
    check(tar, archive_write_set_format_option(tar, "pax", "hdrcharset",
                                               "BINARY")); /* names are any bytes */
    check(tar, archive_write_set_bytes_per_block(tar, BLOCK_SIZE));
    check(tar, archive_write_set_bytes_in_last_block(tar, 1));
    check(tar, archive_write_open_fd(tar, fd));
    archive_entry_linkresolver_set_strategy(links, archive_format(tar));
    check(disk, archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_ACL |
                                                         ARCHIVE_READDISK_NO_FFLAGS));
    check(disk, archive_read_disk_open(disk, "."));

    while (check(disk, archive_read_next_header2(disk, entry))) {
        check(disk, archive_read_disk_descend(disk));
        pack_entry(disk, tar, links, entry);
    }
    check(tar, archive_write_close(tar));

    archive_entry_free(entry);
    archive_entry_linkresolver_free(links);
    archive_write_free(tar);
    archive_read_free(disk);
}

static void unpack_data(struct archive *tar, struct archive *disk)
{
    const void *block = NULL;
    size_t length = 0;
    la_int64_t offset = 0;

    while (check(tar, archive_read_data_block(tar, &block, &length, &offset)))
        check(disk, archive_write_data_block(disk, block, length, offset));
}

void layer_unpack(int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        err(1, "examine the saved disk");
    if (file.st_size == 0)
        return;

    struct archive *tar = archive_read_new();
    struct archive *disk = archive_write_disk_new();
    if (!tar || !disk)
        errx(1, "out of memory");

    check(tar, archive_read_support_format_tar(tar));
    check(tar, archive_read_open_fd(tar, fd, BLOCK_SIZE));
    check(disk,
          archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                                   ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR));

    struct archive_entry *entry = NULL;
    while (check(tar, archive_read_next_header(tar, &entry))) {
        check(disk, archive_write_header(disk, entry));
        unpack_data(tar, disk);
        check(disk, archive_write_finish_entry(disk));
    }
    check(disk, archive_write_close(disk));

    archive_write_free(disk);
    archive_read_free(tar);
}
