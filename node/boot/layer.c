#include <archive.h>
#include <archive_entry.h>
#include <err.h>
#include <stdbool.h>
#include <sys/stat.h>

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

    struct archive_entry *unused = NULL;
    archive_entry_linkify(links, &entry, &unused);
    check(tar, archive_write_header(tar, entry));
    if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0)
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
    /* Sparse, or a file that was mostly holes might no longer fit. */
    check(disk, archive_write_disk_set_options(
                    disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                              ARCHIVE_EXTRACT_XATTR | ARCHIVE_EXTRACT_SPARSE));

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
