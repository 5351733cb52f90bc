#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "disk/admission.h"
#include "disk/image.h"
#include "scratch.h"

#define GIB ((off_t)1 << 30)

static struct error err;

TestSuite(disk, .init = scratch_begin, .fini = scratch_end);

static void make_sparse(const char *path)
{
    auto_fd int fd = open(path, O_WRONLY | O_CREAT, 0600);
    cr_assert(pwrite(fd, "middle", 6, 5 * GIB) == 6 && ftruncate(fd, 8 * GIB) == 0);
}

Test(disk, a_copy_keeps_data_holes_and_size)
{
    make_sparse("from");
    assert_ok(image_copy("from", "to", 0600, patience_brief(), &err));

    char text[7] = "";
    auto_fd int fd = open("to", O_RDONLY);
    cr_assert_eq(pread(fd, text, 6, 5 * GIB), 6);
    cr_assert_str_eq(text, "middle");
    cr_assert_eq(lseek(fd, 0, SEEK_END), 8 * GIB);
    cr_assert_lt(image_used_bytes("to"), 4 * MIB);
}

Test(disk, an_empty_disk_takes_almost_no_room)
{
    assert_ok(image_create_ext4(".", "disk.img", 8192, patience_brief(), &err));

    struct stat file;
    cr_assert_eq(stat("disk.img", &file), 0);
    cr_assert_eq(file.st_size, 8 * GIB);
    cr_assert_lt(image_used_bytes("disk.img"), 8 * MIB);
}

Test(disk, promises_add_up_to_a_multiple_of_the_free_space)
{
    uint64_t free_mib = 0;
    assert_ok(disk_free_mib(".", &free_mib, &err));
    struct admission admission;
    admission_init(&admission, ".", 10);

    assert_ok(admission_reserve(&admission, 6 * free_mib, &err));
    assert_fails(admission_reserve(&admission, 6 * free_mib, &err) < 0, ERR_UNAVAILABLE,
                 "--disk-overcommit 10");
    admission_return(&admission, 6 * free_mib);
    assert_ok(admission_reserve(&admission, 6 * free_mib, &err));
}
