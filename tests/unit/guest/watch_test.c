#include <unistd.h>

#include "client.h"

GUEST_SUITE(watch);

/* Such as "+a Wa -a ". */
static const char *spell(const Guest__Reply *reply)
{
    const char *text = "";

    cr_assert_null(reply->fault);
    for (size_t i = 0; i < reply->change_list->n_changes; i++) {
        const Guest__Change *change = reply->change_list->changes[i];
        text = arena_printf(&test_arena, "%s%c%s ", text, "+W-RM"[change->type], change -> name);
    }
    return text;
}

static const char *drain(void)
{
    return spell(call(client, NEW(DrainWatch, drain_watch, "w")));
}

Test(watch, a_polled_watch_sees_each_kind_of_change)
{
    call_ok(client, NEW(Watch, watch, "~", "user", .id = "w"));
    shell("echo > a; chmod 600 a; mv a b; rm b; mkdir d; touch d/unseen");
    cr_expect_str_eq(drain(), "+a Wa Ma Ra +b -b +d ");
    cr_expect_str_eq(drain(), "");

    call_ok(client, NEW(RemoveWatch, remove_watch, "w"));
    expect_fault(call(client, NEW(DrainWatch, drain_watch, "w")), ERR_NOT_FOUND, "w");
}

Test(watch, an_upload_looks_like_a_write)
{
    call_ok(client, NEW(Watch, watch, "/tmp", .id = "w", .include_entry = true));
    call_ok(client, NEW(Write, write, "/tmp/f", .data = binary_of_text("1")));
    cr_expect_str_eq(drain(), "+f Wf ");

    call_ok(client, NEW(Write, write, "/tmp/f", .data = binary_of_text("22")));
    const Guest__Reply *reply = call(client, NEW(DrainWatch, drain_watch, "w"));
    cr_assert_str_eq(spell(reply), "Wf ");
    cr_expect_eq(reply->change_list->changes[0]->entry->size, 2);
}

Test(watch, a_recursive_watch_follows_new_and_moved_folders)
{
    call_ok(client, NEW(Watch, watch, "~", "user", .id = "w", .recursive = true));
    shell("mkdir -p a/b/c; echo x > a/b/c/f");
    const char *changes = drain();
    cr_expect(strstr(changes, "+a/b/c ") && strstr(changes, "Wa/b/c/f "), "%s", changes);

    shell("mv a z");
    cr_expect_str_eq(drain(), "Ra +z ");
    shell("rm z/b/c/f; mv z /tmp");
    cr_expect_str_eq(drain(), "-z/b/c/f Rz ");
    shell("touch /tmp/z/b/outside");
    cr_expect_str_eq(drain(), "");
}

Test(watch, a_streamed_watch_runs_until_cancelled)
{
    int fd = connect_as(false);

    cr_expect(call_ok(fd, NEW(Watch, watch, "/tmp"))->more);
    shell("mkdir /tmp/d");
    cr_expect_str_eq(spell(receive(fd)), "+d ");
    cr_expect_not(call_ok(fd, NEW(Cancel, cancel))->more);

    expect_fault(call(fd, NEW(Watch, watch, "/none")), ERR_NOT_FOUND, "/none");
    expect_fault(call(fd, NEW(Watch, watch, "/etc/passwd")), ERR_INVALID, "Not a directory");
}

Test(watch, lost_changes_are_reported)
{
    call_ok(client, NEW(Watch, watch, "/tmp", .id = "w"));
    shell("cd /tmp; seq -f %0200g 6000 | xargs mkdir");

    cr_expect_gt(call_ok(client, NEW(DrainWatch, drain_watch, "w"))->change_list->n_changes, 1000);
    expect_fault(call(client, NEW(DrainWatch, drain_watch, "w")), ERR_LIMIT, "lost");
    shell("mkdir /tmp/after");
    cr_expect_str_eq(drain(), "+after ");
}

Test(watch, streamed_watches_leave_workers_for_other_calls)
{
    int first = connect_as(false), late = connect_as(false);

    call_ok(first, NEW(Watch, watch, "/tmp"));
    for (int i = 1; i < 100; i++)
        call_ok(connect_as(false), NEW(Watch, watch, "/tmp"));
    expect_fault(call(late, NEW(Watch, watch, "/tmp")), ERR_LIMIT, "100 streamed");
    call_ok(client, NEW(Watch, watch, "/tmp", .id = "w"));

    cr_expect_not(call_ok(first, NEW(Cancel, cancel))->more);
    cr_expect(call_ok(late, NEW(Watch, watch, "/tmp"))->more);
}
