#include <sys/socket.h>
#include <unistd.h>

#include "client.h"
#include "wire/guest.h"

GUEST_SUITE(control);

static const Guest__Reply *greet(const char *secret)
{
    return call(sandbox_connect(), NEW(Greet, greet, binary_of_text(secret)));
}

Test(control, nothing_works_without_the_secret)
{
    int fd = sandbox_connect();

    expect_fault(call(fd, NEW(Stat, stat, "/")), ERR_UNAUTHENTICATED, "greeting");
    cr_expect(is_closed(fd));
    expect_fault(greet("guess"), ERR_UNAUTHENTICATED, "wrong secret");
    expect_fault(greet(""), ERR_UNAUTHENTICATED, "wrong secret");
    cr_expect_eq(greet(FIRST_SECRET)->greeted->version, GUEST_VERSION);
}

Test(control, a_client_cannot_make_the_nodes_calls)
{
    expect_fault(call(client, NEW(Configure, configure)), ERR_FORBIDDEN, "node");
    expect_fault(call(client, NEW(Dial, dial, 80)), ERR_FORBIDDEN, "node");
    expect_fault(call(client, NEW(Greet, greet, binary_of_text(FIRST_SECRET), .as_node = true)),
                 ERR_CONFLICT, "already");
}

static int send_raw(const void *bytes, size_t len)
{
    int fd = connect_as(false);

    cr_assert_eq(write(fd, bytes, len), (ssize_t)len);
    return fd;
}

Test(control, bad_frames_are_answered)
{
    int fd = send_raw("\0\0\0\3\xFA\x7F\0", 7); /* an empty message in field 2047 */
    expect_fault(receive(fd), ERR_UNSUPPORTED, "too old");
    call_ok(fd, NEW(Stat, stat, "/"));

    fd = send_raw("\0\0\0\2\xFF\xFF", 6);
    expect_fault(receive(fd), ERR_INVALID, "");
    cr_expect(is_closed(fd));

    fd = send_raw("\xFF\xFF\xFF\xFF", 4);
    expect_fault(receive(fd), ERR_TOO_LARGE, "");
    cr_expect(is_closed(fd));
}

Test(control, requests_sent_ahead_are_answered_in_order)
{
    post(client, NEW(Write, write, "/tmp/f", .data = binary_of_text("text")));
    post(client, NEW(Start, start, .id = "a", BASH("cat /tmp/f; rm /tmp/f"), .attach = true));
    post(client, NEW(Stat, stat, "/tmp/f"));

    cr_expect_eq(receive(client)->entry->size, 4);
    cr_expect_str_eq(stdout_of(transcript_finish(transcript_new(), client)), "text");
    expect_fault(receive(client), ERR_NOT_FOUND, "/tmp/f");
}

Test(control, configure_names_the_sandbox_and_places_files)
{
    Guest__SystemFile *file =
        NEW(SystemFile, system_file, "/etc/resolv.conf", binary_of_text("dns"));

    shell("sudo ln -s /run/none /etc/resolv.conf");
    call_ok(connect_as(true),
            NEW(Configure, configure, .hostname = "paddock-test", .n_files = 1, .files = &file));
    expect_output("uname -n; cat /etc/resolv.conf", "paddock-test\ndns");
}

Test(control, a_new_secret_ends_all_other_connections_and_no_job)
{
    int node = connect_as(true);
    int watching = connect_as(false);

    call_ok(client, NEW(Start, start, .id = "a", BASH("sleep 99"), .attach = true));
    call_ok(watching, NEW(Watch, watch, "/tmp"));
    call_ok(node, NEW(Configure, configure, binary_of_text("second")));

    cr_expect(is_closed(client) && is_closed(watching));
    expect_fault(greet(FIRST_SECRET), ERR_UNAUTHENTICATED, "wrong secret");
    cr_expect_null(greet("second")->fault);
    cr_expect_null(call_ok(node, NEW(Start, start, .id = "a"))->job->exit);
}

Test(control, sync_and_measure)
{
    int node = connect_as(true);
    const Guest__Usage *before = call_ok(node, NEW(Measure, measure))->usage;

    shell("head -c 8M /dev/urandom > f");
    call_ok(node, NEW(Sync, sync));
    const Guest__Usage *after = call_ok(node, NEW(Measure, measure))->usage;
    cr_expect_eq(after->disk_used - before->disk_used, 8 * MIB);
    cr_expect(after->memory_used > 0 && after->memory_used < after->memory_total);
    cr_expect_gt(after->cpu_busy_ms, 0);
}

/* It echoes only after the client's half-close, so that must have come through. */
static void serve_on(char *address)
{
    static char script[] =
        "import socket, sys\n"
        "host = sys.argv[1]\n"
        "family = socket.AF_INET6 if ':' in host else socket.AF_INET\n"
        "server = socket.create_server((host, 8000), family=family)\n"
        "print('ready', flush=True)\n"
        "peer = server.accept()[0]\n"
        "server.close()\n"
        "peer.sendall(peer.makefile('rb').read())\n";
    int fd = connect_as(false);

    post(fd, NEW(Start, start, .id = address, .attach = true, .n_argv = 4,
                 .argv = (char *[]){ "python3", "-c", script, address }));
    transcript_await(transcript_new(), fd, "ready");
}

Test(control, a_dial_finds_the_server_wherever_it_is_bound)
{
    static char *const addresses[] = { "127.0.0.1", "::1", "::", "0.0.0.0", GUEST_ADDRESS };
    size_t len = 8 * MIB;
    char *sent = arena_alloc(&test_arena, len);
    char *got = arena_alloc(&test_arena, len);
    struct error err;

    for (size_t i = 0; i < len; i++)
        sent[i] = (char)(i % 251);
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
        serve_on(addresses[i]);
        int fd = connect_as(true);
        post(fd, NEW(Dial, dial, 8000));
        cr_assert_eq(fd_write_all(fd, sent, len, NO_DEADLINE, &err), 0);
        shutdown(fd, SHUT_WR);

        cr_assert_null(receive(fd)->fault);
        cr_assert_eq(fd_read_all(fd, got, len, NO_DEADLINE, &err), 0);
        cr_expect(memcmp(sent, got, len) == 0 && is_closed(fd), "%s", addresses[i]);
    }
}

Test(control, a_dial_fails_for_a_closed_port_and_the_control_port)
{
    expect_fault(call(connect_as(true), NEW(Dial, dial, 8000)), ERR_PORT_CLOSED, "8000");
    expect_fault(call(connect_as(true), NEW(Dial, dial, GUEST_PORT)), ERR_PORT_CLOSED, "reserved");
    expect_fault(call(connect_as(true), NEW(Dial, dial, GUEST_PORT + 65536)), ERR_INVALID,
                 "not a port");
}
