#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "blob/index.h"
#include "blob/s3_reply.h"

static char top[] = "/tmp/paddock-bundle-XXXXXX";
static struct bundle bundle;
static struct error err;

static void set_up(void)
{
    cr_assert(sodium_init() >= 0 && mkdtemp(top) && chdir(top) == 0);
    cr_assert(mkdir("in", 0700) == 0 && mkdir("out", 0700) == 0 && mkdir("store", 0700) == 0);
    auto_free char *url = xasprintf("%s/store", top);
    bundle = (struct bundle){ blob_store_new(&(struct blob_config){ url }, &err), "a/b" };
    cr_assert_not_null(bundle.store, "%s", err.message);
}

static void tear_down(void)
{
    blob_store_free(bundle.store);
    cr_assert_eq(file_remove_tree(top, &err), 0);
}

TestSuite(bundle, .init = set_up, .fini = tear_down, .timeout = 60);

static void put_at(const char *path, off_t offset, const void *data, size_t len)
{
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    cr_assert_eq(pwrite(fd, data, len, offset), (ssize_t)len);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "%s is missing", path);
    return status;
}

Test(bundle, files_come_back_with_their_holes)
{
    size_t len = PART_MAX_BYTES + 5;
    auto_free char *noise = xmalloc(len), *back = xcalloc(1, len);
    random_fill(noise, len);
    put_at("in/disk", 4097, noise, len);
    put_at("in/disk", (off_t)8 << 30, "end", 3);
    put_at("in/zeros", 0, back, len);
    put_at("in/empty", 0, "", 0);
    cr_assert_eq(bundle_upload(&bundle, "in", false, &err), 0, "%s", err.message);
    cr_assert_eq(bundle_download(&bundle, "out", 0, &err), 0, "%s", err.message);

    auto_fd int disk = open("out/disk", O_RDONLY | O_CLOEXEC);
    cr_assert(pread(disk, back, len, 4097) == (ssize_t)len && memcmp(back, noise, len) == 0);
    cr_assert(pread(disk, back, 9, (off_t)8 << 30) == 3 && memcmp(back, "end", 3) == 0);
    cr_expect_lt(status_of("out/disk").st_blocks * 512, 2 * (off_t)len);
    cr_expect_eq(status_of("out/disk").st_mode, status_of("in/disk").st_mode);
    cr_expect_eq(status_of("out/zeros").st_size, (off_t)len);
    cr_expect_eq(status_of("out/zeros").st_blocks, 0);
    cr_expect_eq(status_of("out/empty").st_size, 0);

    cr_assert_eq(bundle_erase(&bundle, &err), 0);
    cr_expect_eq(bundle_exists(&bundle, &err), 0);
    cr_expect_neq(access("store/a/b", F_OK), 0);
}

Test(bundle, a_download_leaves_the_room_that_it_is_told_to)
{
    put_at("in/a", 0, "a", 1);
    cr_assert_eq(bundle_upload(&bundle, "in", false, &err), 0);
    cr_assert_eq(bundle_download(&bundle, "out", UINT64_C(1) << 60, &err), -1);
    cr_expect_eq(err.code, ERR_NO_SPACE);
}

Test(bundle, an_index_that_is_newer_foreign_or_unsafe_is_refused)
{
    static const struct {
        const char *json;
        enum error_code code;
    } cases[] = {
        { "{\"format\":2}", ERR_CONFLICT },
        { "{\"format\":1,\"machine\":\"vax\",\"files\":[],\"parts\":[]}", ERR_CONFLICT },
        { "{\"format\":1,\"machine\":\"\",\"parts\":[],"
          "\"files\":[{\"name\":\"../a\",\"size\":0,\"mode\":0}]}",
          ERR_BAD_REPLY },
        { "{\"format\":1,\"machine\":\"\",\"files\":[],\"parts\":[[0,0,1,1,\"a\"]]}",
          ERR_BAD_REPLY },
        { "[", ERR_BAD_REPLY },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *json = cases[i].json;
        auto_free char *index = xasprintf("%s\n%s", digest_of(json, strlen(json)).text, json);
        cr_assert_eq(blob_put(bundle.store, "a/b/" INDEX_NAME,
                              (struct bytes){ index, strlen(index) }, bundle.cancel, &err),
                     0);
        cr_expect_eq(bundle_download(&bundle, "out", 0, &err), -1);
        cr_expect_eq(err.code, cases[i].code, "%s: %s", json, err.message);
    }
}

Test(bundle, a_listing_names_only_our_own_blobs_and_the_next_page)
{
    static const char xml[] =
        "<ListBucketResult xmlns='x'><Prefix>a/</Prefix><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>t&amp;1</NextContinuationToken>"
        "<Contents><Key>a/one</Key></Contents><Contents><Key>a/Not ours</Key></Contents>"
        "<Contents><Key>b/two</Key></Contents></ListBucketResult>";
    auto_arena struct arena arena = { 0 };
    struct blob_names names = { 0 };
    cr_assert_eq(s3_read_listing((struct bytes){ xml, sizeof xml - 1 }, "a/", &arena, &names, &err),
                 0);
    cr_assert_eq(names.count, 1);
    cr_expect(text_equal(names.items[0], "one") && text_equal(names.next, "t&1"));
    cr_expect_eq(s3_read_listing((struct bytes){ xml, 60 }, "a/", &arena, &names, &err), -1);
}
