#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "client.h"
#include "wire/guest.h"

GUEST_SUITE(files);

#define WRITE(file, text, ...)                                                                     \
    NEW(Write, write, .path = (file), .user = "user", .data = binary_of_text(text), __VA_ARGS__)
#define ATTRIBUTE(name, value) NEW(Attribute, attribute, name, binary_of_text(value))

static ProtobufCBinaryData read_file(char *path, int64_t offset, uint64_t length)
{
    auto_buffer struct buffer content = { 0 };
    const Guest__Reply *reply = call_ok(client, NEW(Read, read, path, "user", offset, length));

    while ((reply = receive(client))->more)
        buffer_append(&content, reply->data.data, reply->data.len);
    cr_assert_null(reply->fault);
    return (ProtobufCBinaryData){ content.len,
                                  arena_memdup(&test_arena, buffer_text(&content), content.len) };
}

static const char *read_text(char *path, int64_t offset, uint64_t length)
{
    return (const char *)read_file(path, offset, length).data;
}

static const Guest__Reply *upload(char *path, ProtobufCBinaryData content)
{
    post(client, WRITE(path, "", .more = true));
    for (size_t at = 0; at < content.len; at += GUEST_DATA_MAX)
        post(client,
             NEW(Chunk, chunk, { MIN(content.len - at, GUEST_DATA_MAX), content.data + at }, true));
    return call(client, NEW(Chunk, chunk));
}

static ProtobufCBinaryData noise(size_t len)
{
    ProtobufCBinaryData bytes = { len, arena_alloc(&test_arena, len + 1) };

    random_fill(bytes.data, len);
    return bytes;
}

static const char *list(char *path, uint32_t depth, uint32_t limit)
{
    auto_buffer struct buffer paths = { 0 };

    post(client, NEW(List, list, path, "user", depth, limit));
    for (bool more = true; more;) {
        const Guest__Reply *reply = receive(client);
        cr_assert_null(reply->fault);
        for (size_t i = 0; i < reply->entry_list->n_entries; i++)
            buffer_printf(&paths, "%s ", reply->entry_list->entries[i]->path + strlen(path));
        more = reply->more;
    }
    return arena_strdup(&test_arena, buffer_text(&paths));
}

Test(files, any_size_makes_the_round_trip)
{
    static const size_t sizes[] = { 0, 1, GUEST_DATA_MAX, 20 * MIB + 1 };

    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        ProtobufCBinaryData sent = noise(sizes[i]);
        cr_assert_null(upload("blob", sent)->fault);
        ProtobufCBinaryData got = read_file("~/blob", 0, 0);
        cr_expect(got.len == sent.len && memcmp(got.data, sent.data, sent.len) == 0);
    }
}

Test(files, ranges)
{
    call_ok(client, WRITE("f", "0123456789"));
    cr_expect_str_eq(read_text("f", 2, 3), "234");
    cr_expect_str_eq(read_text("f", 8, 100), "89");
    cr_expect_str_eq(read_text("f", -3, 0), "789");
    cr_expect_str_eq(read_text("f", INT64_MIN, 2), "01");
    cr_expect_str_eq(read_text("f", 11, 0), "");
    cr_expect(strstr(read_text("/proc/meminfo", 0, 0), "MemFree"));
}

Test(files, what_is_made_belongs_to_the_user)
{
    const Guest__Entry *entry = call_ok(client, WRITE("/opt/a/../b/f", "x"))->entry;

    cr_expect_str_eq(entry->path, "/opt/b/f");
    cr_expect(entry->mode == (S_IFREG | 0644) && entry->size == 1);
    cr_expect(text_equal(entry->owner, "user") && text_equal(entry->group, "user"));
    call_ok(client, NEW(MakeDir, make_dir, "/opt/c", "user",
                        .permissions_case = GUEST__MAKE_DIR__PERMISSIONS_MODE, .mode = 0750));
    expect_output("stat -c %U%a /opt /opt/*", "user755\nuser755\nuser750\n");
}

Test(files, an_overwrite_keeps_owner_mode_and_links)
{
    shell("sudo install -o other -m 751 /dev/null real; ln -s real link; ln -s new dangling");
    cr_expect(call_ok(client, WRITE("link", "through"))->entry->is_link);
    call_ok(client, WRITE("dangling", " made"));
    call_ok(client, WRITE("/dev/null", "dropped"));
    expect_output("stat -c '%U %a %F' real link; stat -c %F /dev/null; sudo cat real new",
                  "other 751 regular file\nuser 777 symbolic link\ncharacter special file\n"
                  "through made");
}

Test(files, an_interrupted_upload_leaves_the_old_file)
{
    int doomed = connect_as(false);

    call_ok(client, WRITE("f", "old"));
    post(client, WRITE("f", "half", .more = true));
    expect_fault(call(client, NEW(Cancel, cancel)), ERR_CANCELLED, "cancelled");

    post(doomed, WRITE("f", "half", .more = true));
    expect_output("until [ $(ls -A | wc -l) = 2 ]; do sleep 0.01; done; cat f", "old");
    close(doomed);
    expect_output("until [ $(ls -A | wc -l) = 1 ]; do sleep 0.01; done; cat f", "old");
}

Test(files, a_full_disk_is_an_error_and_the_connection_lives_on)
{
    call_ok(client, WRITE("/small/f", "old"));
    expect_fault(upload("/small/f", noise(4 * MIB)), ERR_NO_SPACE, "/small/f");
    expect_output("ls -A /small; cat /small/f", "f\nold");
}

Test(files, metadata_replaces_only_its_own_kind)
{
    call_ok(client, WRITE("f", "", .n_attributes = 2,
                          .attributes = (Guest__Attribute *[]){ ATTRIBUTE("user.e2b.old", "1"),
                                                                ATTRIBUTE("user.mine", "2") }));
    const Guest__Entry *entry =
        call_ok(client, WRITE("f", "", .drop_attributes = "user.e2b."))->entry;

    cr_assert_eq(entry->n_attributes, 1);
    cr_expect_str_eq(entry->attributes[0]->name, "user.mine");
    cr_expect(entry->attributes[0]->value.len == 1 && entry->attributes[0]->value.data[0] == '2');
}

Test(files, wrong_kinds_of_path_are_named)
{
    shell("touch file; mkfifo fifo; ln -s loop loop");
    expect_fault(call(client, NEW(Stat, stat, "none", "user")), ERR_NOT_FOUND, "/home/user/none");
    expect_fault(call(client, NEW(Stat, stat, "/", "nemo")), ERR_UNAUTHENTICATED, "nemo");
    expect_fault(call(client, NEW(Read, read, "/tmp")), ERR_INVALID, "is a directory");
    expect_fault(call(client, NEW(Read, read, "fifo", "user")), ERR_INVALID, "not a regular file");
    expect_fault(call(client, NEW(List, list, "file", "user")), ERR_INVALID, "Not a directory");
    expect_fault(call(client, NEW(List, list, "/none")), ERR_NOT_FOUND, "/none");
    expect_fault(call(client, WRITE("/tmp", "")), ERR_INVALID, "is a directory");
    expect_fault(call(client, WRITE("new/", "")), ERR_INVALID, "does not name a file");
    expect_fault(call(client, WRITE("file/below", "")), ERR_INVALID, "Not a directory");
    expect_fault(call(client, WRITE("loop", "")), ERR_INVALID, "symbolic links");
    expect_fault(call(client, NEW(MakeDir, make_dir, "/tmp")), ERR_EXISTS, "/tmp");
    expect_fault(call(client, NEW(MakeDir, make_dir, "file", "user")), ERR_INVALID,
                 "not a directory");
    expect_fault(call(client, NEW(Move, move, "/tmp", "", "/tmp/a/b")), ERR_INVALID, "itself");
    expect_fault(call(client, NEW(Remove, remove, "", "user")), ERR_INVALID, "empty");
}

Test(files, a_list_is_sorted_and_depth_first)
{
    shell("mkdir -p /tmp/t/b/d; cd /tmp/t; touch c a b/d/e; ln -s b link; ln -s none z");
    cr_expect_str_eq(list("/tmp/t", 0, 0), "/a /b /c /link /z ");
    cr_expect_str_eq(list("/tmp/t", 2, 0), "/a /b /b/d /c /link /z ");
    cr_expect_str_eq(list("/tmp/t", 9, 4), "/a /b /b/d /b/d/e ");
    cr_expect_str_eq(list("/tmp/t/link", 1, 0), "/d ");

    const Guest__Entry *link = call_ok(client, NEW(Stat, stat, "/tmp/t/link"))->entry;
    cr_expect(link->type == GUEST__FILE_TYPE__DIRECTORY &&
              text_equal(link->link_target, "/tmp/t/b"));
    cr_expect_eq(call_ok(client, NEW(Stat, stat, "/tmp/t/z"))->entry->type,
                 GUEST__FILE_TYPE__BROKEN_LINK);

    shell("mkdir /tmp/many; cd /tmp/many; touch {1000..2999}");
    cr_expect_eq(strlen(list("/tmp/many", 1, 0)), 2000 * strlen("/1000 "));
}

Test(files, a_move_crosses_file_systems)
{
    shell("mkdir -p d/sub; echo x > d/sub/f; chmod 640 d/sub/f; ln -s sub/f d/link");
    call_ok(client, NEW(Move, move, "d", "user", "e/d"));
    call_ok(client, NEW(Move, move, "e/d", "user", "/small/new/d"));
    expect_output("ls -A . e; stat -c %U%a /small/new/d/sub/f; cat /small/new/d/link",
                  ".:\ne\n\ne:\nuser640\nx\n");

    shell("head -c 2000000 /dev/zero > big");
    expect_fault(call(client, NEW(Move, move, "big", "user", "/small/big")), ERR_NO_SPACE,
                 "/small");
    expect_output("ls -A /small; wc -c < big", "new\n2000000\n");
}

Test(files, remove_is_recursive_and_follows_no_link)
{
    shell(
        "mkdir -p d/e kept; touch kept/f; ln -s ../kept d/link; ln -s kept link; ln -s no broken");
    static char *const paths[] = { "d", "d", "link", "broken" };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        call_ok(client, NEW(Remove, remove, paths[i], "user"));
    expect_output("find", ".\n./kept\n./kept/f\n");
}

Test(files, stalled_downloads_block_nobody_and_can_be_cancelled)
{
    int stalled[8];
    const Guest__Reply *reply;

    shell("truncate -s 10G sparse");
    for (size_t i = 0; i < ARRAY_LEN(stalled); i++) {
        stalled[i] = connect_as(false);
        call_ok(stalled[i], NEW(Read, read, "sparse", "user"));
    }
    cr_expect_eq(call_ok(client, NEW(Stat, stat, "sparse", "user"))->entry->size, 10240 * MIB);

    post(stalled[0], NEW(Cancel, cancel));
    while ((reply = receive(stalled[0]))->more)
        continue;
    expect_fault(reply, ERR_CANCELLED, "cancelled");
    shell("truncate -s 0 sparse");
    while ((reply = receive(stalled[1]))->more)
        continue;
    expect_fault(reply, ERR_CONFLICT, "shrank");
}

/* Deep enough to overflow a worker's stack if each level kept a buffer for a path there. */
Test(files, a_deep_tree_is_watched_listed_moved_and_removed)
{
    shell("mkdir -p /tmp/$(printf 'd/%.0s' {1..300})");
    call_ok(client, NEW(Watch, watch, "/tmp/d", .id = "w", .recursive = true));
    cr_expect(text_ends_with(list("/tmp/d", UINT32_MAX, 0), "/d/d/d "));
    call_ok(client, NEW(Move, move, "/tmp/d", "", "/small/d"));
    expect_output("find /tmp /small -name d | cut -d/ -f2 | uniq -c | xargs", "300 small\n");
    call_ok(client, NEW(Remove, remove, "/small/d"));
    expect_output("ls -A /small", "");
}
