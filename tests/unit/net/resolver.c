/* DNS through the real paddock-egress. The tests play the host's resolver themselves. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "world.h"

TestSuite(resolver, .init = world_begin, .fini = world_end, .timeout = 120);

struct message {
    uint8_t bytes[19];
};

static struct message question(char name)
{
    return (struct message){ { 0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, name, 0, 0, 1, 0, 1 } };
}

static struct message reply_to(struct message request, uint8_t code)
{
    request.bytes[2] |= 0x80;
    request.bytes[3] = 0x80 | code;
    return request;
}

static void put(int fd, const void *data, size_t len)
{
    MUST(fd_write_all(fd, data, len, deadline_in(PATIENCE_MS), &err));
}

static void expect(int fd, const void *data, size_t len)
{
    auto_free void *got = xmalloc(len);
    MUST(fd_read_all(fd, got, len, deadline_in(PATIENCE_MS), &err));
    cr_assert_arr_eq(got, data, len);
}

static int client_new(int guest, int type)
{
    int fd = socket_in(guest, type, NULL, type == SOCK_DGRAM ? 4000 : 0);
    cr_assert_eq(socket_connect(fd, NETWORK_RESOLVER_ADDRESS, 53, PATIENCE_MS), 0);
    return fd;
}

static void ask(int client, char name)
{
    put(client, question(name).bytes, sizeof(struct message));
}

static void answer(int server, uint8_t code)
{
    struct message request;
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    MUST(fd_wait(server, POLLIN, deadline_in(PATIENCE_MS), &err));
    MUST(recvfrom(server, &request, sizeof request, 0, (struct sockaddr *)&from, &size));
    MUST(sendto(server, reply_to(request, code).bytes, sizeof request, 0, (void *)&from, size));
}

static void expect_reply(int client, char name, uint8_t code)
{
    expect(client, reply_to(question(name), code).bytes, sizeof(struct message));
}

static pid_t egress_pid(void)
{
    auto_fd int lock = open(NODE_DIR "/egress.lock", O_RDONLY | O_CLOEXEC);
    struct flock query = { .l_type = F_WRLCK };
    cr_assert_eq(fcntl(lock, F_GETLK, &query), 0);
    return query.l_type == F_UNLCK ? 0 : query.l_pid;
}

Test(resolver, identical_sockets_in_two_guests_get_their_own_answers)
{
    world_start((struct network_config){ 0 });
    int server = socket_in(world.host, SOCK_DGRAM, "127.0.0.1", 5353);
    int a = client_new(guest_new(world.net, "a", true), SOCK_DGRAM);
    int b = client_new(guest_new(world.net, "b", true), SOCK_DGRAM);
    ask(a, 'a');
    ask(b, 'b');
    answer(server, 0);
    answer(server, 0);
    expect_reply(a, 'a', 0);
    expect_reply(b, 'b', 0);
}

Test(resolver, tcp_carries_several_questions)
{
    world_start((struct network_config){ 0 });
    int listener = socket_in(world.host, SOCK_STREAM, "127.0.0.1", 5353);
    int client = client_new(guest_new(world.net, "a", true), SOCK_STREAM);
    const uint8_t length[] = { 0, sizeof(struct message) };

    for (const char *name = "ab"; *name; name++) {
        put(client, length, sizeof length);
        ask(client, *name);
        auto_fd int server = socket_accept(listener);
        expect(server, length, sizeof length);
        expect(server, question(*name).bytes, sizeof(struct message));
        put(server, length, sizeof length);
        put(server, reply_to(question(*name), 0).bytes, sizeof(struct message));
        expect(client, length, sizeof length);
        expect_reply(client, *name, 0);
    }
}

Test(resolver, a_dead_or_failing_server_is_passed_over)
{
    world_start((struct network_config){ .resolvers = "127.0.0.1,127.0.0.2,127.0.0.3" });
    int client = client_new(guest_new(world.net, "a", true), SOCK_DGRAM);
    ask(client, 'a');
    expect_reply(client, 'a', 2);

    int failing = socket_in(world.host, SOCK_DGRAM, "127.0.0.2", 53);
    int sound = socket_in(world.host, SOCK_DGRAM, "127.0.0.3", 53);
    ask(client, 'b');
    answer(failing, 2);
    answer(sound, 3);
    expect_reply(client, 'b', 3);
}

Test(resolver, a_change_to_resolv_conf_is_followed)
{
    MUST(file_replace(AT_FDCWD, "/run/conf", "nameserver 127.0.0.5", 20, 0644, &err));
    cr_assert_eq(mount("tmpfs", "/etc", "tmpfs", 0, "mode=755"), 0);
    cr_assert_eq(symlink("/run/conf", "/etc/resolv.conf"), 0);
    world_start((struct network_config){ .resolvers = "" });
    int client = client_new(guest_new(world.net, "a", true), SOCK_DGRAM);

    int first = socket_in(world.host, SOCK_DGRAM, "127.0.0.5", 53);
    ask(client, 'a');
    answer(first, 0);
    expect_reply(client, 'a', 0);

    MUST(file_replace(AT_FDCWD, "/run/conf", "nameserver 127.0.0.6", 20, 0644, &err));
    int second = socket_in(world.host, SOCK_DGRAM, "127.0.0.6", 53);
    ask(client, 'b');
    answer(second, 0);
    expect_reply(client, 'b', 0);
}

Test(resolver, without_internet_no_question_leaves)
{
    world_start((struct network_config){ 0 });
    int server = socket_in(world.host, SOCK_DGRAM, "127.0.0.1", 5353);
    int client = client_new(guest_new(world.net, "a", false), SOCK_DGRAM);
    ask(client, 'a');
    cr_assert_eq(poll(&(struct pollfd){ client, POLLIN }, 1, PATIENCE_MS), 1);
    cr_assert_eq(recv(client, NULL, 0, 0), -1);
    cr_assert_eq(errno, ECONNREFUSED);
    cr_assert(is_silent(server));
}

Test(resolver, the_program_is_unprivileged_adopted_and_restarted)
{
    world_start((struct network_config){ 0 });
    pid_t first = egress_pid();
    cr_assert_gt(first, 0);
    auto_free char *path = xasprintf("/proc/%d/status", first);
    auto_free char *our_child = xasprintf("PPid:\t%d\n", getpid());
    auto_buffer struct buffer status = { 0 };
    MUST(file_read(AT_FDCWD, path, MIB, &status, &err));
    cr_expect(strstr(status.data, "Uid:\t65533\t65533\t65533"));
    cr_expect(strstr(status.data, "CapPrm:\t0000000000000000"));
    cr_expect(!strstr(status.data, our_child));

    world_start((struct network_config){ 0 });
    cr_assert_eq(egress_pid(), first);
    kill(first, SIGKILL);
    EVENTUALLY(egress_pid() != first && egress_pid() != 0);

    /* Other settings need another process. */
    world_start((struct network_config){ .resolvers = "127.0.0.9" });
    int server = socket_in(world.host, SOCK_DGRAM, "127.0.0.9", 53);
    int client = client_new(guest_new(world.net, "a", true), SOCK_DGRAM);
    ask(client, 'a');
    answer(server, 0);
    expect_reply(client, 'a', 0);

    /* Once more, so that a sanitizer has had its say about a process that served. */
    world_start((struct network_config){ 0 });
    auto_buffer struct buffer log = { 0 };
    MUST(file_read(AT_FDCWD, NODE_DIR "/egress.log", MIB, &log, &err));
    cr_expect(!strstr(log.data, "Sanitizer"), "%s", log.data);
}
