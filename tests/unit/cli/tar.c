#include "copy/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"

#define YEAR_3000 INT64_C(32503680000)

TestSuite(tar, .timeout = 30);

static int file_of(const char *text)
{
    int fd = memfd_create("file", MFD_CLOEXEC);
    cr_assert_eq(pwrite(fd, text, strlen(text), 0), (ssize_t)strlen(text));
    return fd;
}

/* `len` bytes, with a slash now and then. */
static char *name_of(size_t len)
{
    char *name = xcalloc(len + 1, 1);
    for (size_t i = 0; i < len; i++)
        name[i] = i % 40 == 38 && i + 1 < len ? '/' : 'n';
    return name;
}

static int archive_of(int format, const char *path, const char *target)
{
    int stream = file_of("");
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_write_set_format(tar, format);
    archive_write_set_bytes_per_block(tar, 512);
    archive_write_open_fd(tar, stream);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0640);
    archive_entry_set_mtime(entry, 1234567890, 0);
    archive_entry_set_size(entry, 5);
    cr_assert(archive_write_header(tar, entry) == ARCHIVE_OK &&
              archive_write_data(tar, "hello", 5));
    archive_entry_set_mode(entry, AE_IFLNK | 0777);
    archive_entry_set_symlink(entry, target);
    cr_assert_eq(archive_write_header(tar, entry), ARCHIVE_OK);
    archive_entry_free(entry);
    archive_write_free(tar);
    lseek(stream, 0, SEEK_SET);
    return stream;
}

Test(tar, reads_each_dialect)
{
    static const struct {
        int format;
        size_t path_len, target_len;
    } cases[] = {
        { ARCHIVE_FORMAT_TAR_GNUTAR, 100, 100 },
        { ARCHIVE_FORMAT_TAR_GNUTAR, 700, 512 },
        { ARCHIVE_FORMAT_TAR_USTAR, 200, 100 },
        { ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, 1, 1 },
        { ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, 700, 300 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_free char *path = name_of(cases[i].path_len);
        auto_free char *target = name_of(cases[i].target_len);
        auto_fd int stream = archive_of(cases[i].format, path, target);
        auto_fd int content = file_of("");
        auto_tar_reader struct tar_reader reader = { stream };
        struct tar_entry entry;
        struct error err;
        char text[8] = "";

        cr_assert_eq(tar_next(&reader, &entry, &err), 1, "case %zu: %s", i, err.message);
        cr_expect_str_eq(entry.path, path);
        cr_expect(entry.type == TAR_FILE && entry.mode == 0640 && entry.modified_s == 1234567890);
        cr_assert(tar_read_content(&reader, content, &err) == 0 && pread(content, text, 7, 0) == 5);
        cr_expect_str_eq(text, "hello");
        cr_assert(tar_next(&reader, &entry, &err) == 1 && entry.type == TAR_SYMLINK);
        cr_expect_str_eq(entry.target, target);
        cr_expect_eq(tar_next(&reader, &entry, &err), 0);
    }
}

Test(tar, libarchive_reads_what_we_write)
{
    for (size_t len = 99; len <= 102; len++) {
        auto_free char *name = name_of(len);
        auto_fd int stream = file_of("");
        auto_fd int content = file_of("hello");
        const struct tar_entry file = { TAR_FILE, name, NULL, 0750, 5, YEAR_3000 };
        const struct tar_entry link = { TAR_SYMLINK, "link", name, 0777 };
        struct error err;
        cr_assert(tar_write(stream, &file, content, &err) == 0 &&
                  tar_write(stream, &link, -1, &err) == 0 && tar_write_end(stream, &err) == 0);
        lseek(stream, 0, SEEK_SET);

        struct archive *tar = archive_read_new();
        struct archive_entry *entry;
        char text[8] = "";
        archive_read_support_format_tar(tar);
        archive_read_open_fd(tar, stream, 512);
        cr_assert_eq(archive_read_next_header(tar, &entry), ARCHIVE_OK);
        cr_expect_str_eq(archive_entry_pathname(entry), name);
        cr_expect(archive_entry_perm(entry) == 0750 && archive_entry_mtime(entry) == YEAR_3000);
        cr_expect(archive_read_data(tar, text, 7) == 5 && strcmp(text, "hello") == 0);
        cr_assert_eq(archive_read_next_header(tar, &entry), ARCHIVE_OK);
        cr_expect_str_eq(archive_entry_symlink(entry), name);
        cr_expect_eq(archive_read_next_header(tar, &entry), ARCHIVE_EOF);
        archive_read_free(tar);
    }
}

static int read_to_end(int stream)
{
    auto_tar_reader struct tar_reader reader = { stream };
    struct tar_entry entry;
    int found;
    lseek(stream, 0, SEEK_SET);
    while ((found = tar_next(&reader, &entry, &(struct error){ 0 })) == 1)
        continue;
    return found;
}

Test(tar, an_archive_that_is_cut_or_damaged_fails)
{
    auto_fd int stream = archive_of(ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, "name", "target");
    cr_assert_eq(read_to_end(stream), 0);
    cr_assert_eq(pwrite(stream, "!", 1, 3), 1);
    cr_expect_eq(read_to_end(stream), -1);

    auto_free char *path = name_of(300);
    auto_fd int cut = archive_of(ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, path, path);
    for (off_t len = lseek(cut, 0, SEEK_END) - 513; len >= 0; len -= 128) {
        cr_assert_eq(ftruncate(cut, len), 0);
        cr_expect_eq(read_to_end(cut), -1, "cut to %ld bytes", (long)len);
    }
}
