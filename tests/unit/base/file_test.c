#include "base/file.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error err;

static void make_tmpfs(const char *path)
{
    cr_assert(folder_make(path, 0700, &err) == 0 && mount("tmpfs", path, "tmpfs", 0, NULL) == 0);
}

/* All that a test makes goes with its mount namespace. */
static void enter_scratch(void)
{
    cr_assert(unshare(CLONE_NEWNS) == 0, "these tests need root");
    cr_assert(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    make_tmpfs("/tmp");
    cr_assert(chdir("/tmp") == 0);
}

static void make_file(const char *folder)
{
    auto_free char *path = xasprintf("%s/file", folder);
    cr_assert(folder_make(folder, 0700, &err) == 0 &&
              file_replace(AT_FDCWD, path, "", 0, 0600, &err) == 0);
}

static void expect_removed(const char *path)
{
    cr_assert(file_remove_tree(path, &err) == 0, "%s", err.message);
    cr_assert(faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0);
}

TestSuite(remove_tree, .init = enter_scratch, .timeout = 30);

Test(remove_tree, follows_no_link_and_may_be_repeated)
{
    make_file("kept");
    make_file("tree/deep");
    cr_assert(symlink("/tmp/kept", "tree/link") == 0 && symlink("kept", "link") == 0);
    expect_removed("tree");
    expect_removed("tree");
    expect_removed("link");
    expect_removed("kept/file/below");
    cr_assert(access("kept/file", F_OK) == 0);
}

Test(remove_tree, stops_at_a_mount_of_the_same_file_system)
{
    make_file("kept");
    make_file("tree/point");
    cr_assert(mount("kept", "tree/point", NULL, MS_BIND, NULL) == 0);
    cr_assert(file_remove_tree("tree", &err) < 0 && errno == EBUSY);
    cr_assert(access("kept/file", F_OK) == 0);
}

Test(remove_tree, works_on_an_overlay_of_two_file_systems)
{
    make_tmpfs("lower");
    make_file("lower/tree/old");
    make_file("upper/tree/new");
    cr_assert(mkdir("work", 0700) == 0 && mkdir("merged", 0700) == 0);
    cr_assert(mount("overlay", "merged", "overlay", 0,
                    "lowerdir=lower,upperdir=upper,workdir=work,xino=off") == 0);
    expect_removed("merged/tree");
}
