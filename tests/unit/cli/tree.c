#include "copy/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"

struct item {
    const char *path; /* NULL ends a list */
    mode_t mode;
    const char *symlink, *hardlink;
};

/* Holds `inside`, which is unpacked into, and `outside`, which must stay as it is. */
static char home[] = "/tmp/paddock-tree-XXXXXX";

static void set_up(void)
{
    cr_redirect_stderr();
    umask(022);
    cr_assert(mkdtemp(home) && chdir(home) == 0 && mkdir("outside", 0700) == 0);
    cr_assert_eq(file_replace(AT_FDCWD, "outside/kept", "kept", 4, 0600, &(struct error){ 0 }), 0);
}

static void tear_down(void)
{
    file_remove_tree(home, &(struct error){ 0 });
}

TestSuite(tree, .timeout = 30, .init = set_up, .fini = tear_down);

static void write_archive(int fd, const struct item *items)
{
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_fd(tar, fd);
    for (const struct item *item = items; item->path; item++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, item->path);
        archive_entry_set_mode(entry, item->mode);
        archive_entry_set_symlink(entry, item->symlink);
        archive_entry_set_hardlink(entry, item->hardlink);
        archive_entry_set_size(entry, 0);
        cr_assert_eq(archive_write_header(tar, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
}

/* Returns whether all of it was unpacked. */
static bool unpack(const struct item *items, bool keeps_all_links)
{
    struct error err;
    auto_fd int stream = memfd_create("tar", MFD_CLOEXEC);
    write_archive(stream, items);
    cr_assert(lseek(stream, 0, SEEK_SET) == 0 && file_remove_tree("inside", &err) == 0 &&
              mkdir("inside", 0700) == 0);

    struct tree tree = { "inside", stream, keeps_all_links };
    return tree_unpack(&tree, &err) == 0 && tree.left_out == 0;
}

static void expect_outside_untouched(void)
{
    struct stat folder, kept;
    cr_assert(stat("outside", &folder) == 0 && stat("outside/kept", &kept) == 0);
    cr_expect(folder.st_mode == (S_IFDIR | 0700) && access("outside/new", F_OK) < 0);
    cr_expect(kept.st_size == 4 && kept.st_nlink == 1 && kept.st_mode == (S_IFREG | 0600));
}

Test(tree, no_archive_reaches_outside)
{
    auto_free char *absolute = xasprintf("%s/outside/new", home);
    const struct item door = { "door", S_IFLNK | 0777, "../outside" };
    const struct item cases[][3] = {
        { { "../outside/new", S_IFREG | 0644 } },
        { { absolute, S_IFREG | 0644 } },
        { door, { "door/new", S_IFREG | 0644 } },
        { door, { "door", S_IFDIR | 0777 } },
        { door, { "door/", S_IFDIR | 0777 } },
        { door, { "twin", S_IFREG | 0666, .hardlink = "door/kept" } },
        { { "twin", S_IFREG | 0666, .hardlink = "../outside/kept" } },
        { { "file", S_IFLNK | 0777, "../outside/kept" }, { "file", S_IFREG | 0666 } },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_expect_not(unpack(cases[i], false), "case %zu", i);
        expect_outside_untouched();
        unpack(cases[i], true);
        expect_outside_untouched();
    }
}

Test(tree, an_archive_grants_no_privilege)
{
    const struct item items[] = {
        { "./", S_IFDIR | 0777 },
        { "program", S_IFREG | 06777 },
        { "device", S_IFCHR | 0666 },
        { 0 },
    };
    struct stat folder, program;
    cr_expect_not(unpack(items, false));
    cr_assert(stat("inside", &folder) == 0 && stat("inside/program", &program) == 0);
    cr_expect_eq(folder.st_mode, S_IFDIR | 0700);
    cr_expect_eq(program.st_mode, S_IFREG | 0755);
    cr_expect(access("inside/device", F_OK) < 0);
}

Test(tree, a_link_cannot_be_moved_up_by_a_hard_link)
{
    const struct item items[] = {
        { "a/link", S_IFLNK | 0777, "../outside" },
        { "moved", S_IFREG | 0644, .hardlink = "a/link" },
        { 0 },
    };
    cr_expect_not(unpack(items, false));
    cr_expect(access("inside/moved/kept", F_OK) < 0);
}

Test(tree, links_stay_inside_only_when_that_is_certain)
{
    static const struct {
        const char *path, *target;
        bool stays;
    } cases[] = {
        { "./link", "file", true },      { "./a/b/link", "../../c/file", true },
        { "a/link", "./../file", true }, { "./link", "../file", false },
        { "a/./link", "../..", false },  { "a//link", "../..", false },
        { "a/link", "/etc", false },     { "a/link", "other/..", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(tree_link_stays_inside(cases[i].path, cases[i].target), cases[i].stays,
                     "%s -> %s", cases[i].path, cases[i].target);
}
