/* The limits of a sandbox's network in docs/limits.md, each from both sides. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>

#include "base/buffer.h"
#include "net/netns.h"
#include "world.h"

enum {
    TRACKED_CONNECTIONS = 8192,
    QUESTIONS = 128,
    QUESTIONS_OF_NODE = 2048,
    PROXIED_CONNECTIONS = 512,
    GREETING_BYTES = 64 * 1024,
};

/* A question is in flight until all have been tried, which takes over 18 s. */
#define SILENT_RESOLVERS                                                                           \
    "127.0.0.1,127.0.0.2,127.0.0.3,127.0.0.4,127.0.0.5,127.0.0.6,127.0.0.7,127.0.0.8"
#define A_TEST "\1a\4test\0\0\1\0\1"

TestSuite(limits, .init = world_begin, .fini = world_end, .timeout = 120);

static int connected(int guest, int type, const char *address, uint16_t port)
{
    int fd = socket_in(guest, type, NULL, 0);
    cr_assert_eq(socket_connect(fd, address, port, PATIENCE_MS), 0);
    return fd;
}

Test(limits, tracked_connections)
{
    world_start((struct network_config){ 0 });
    int hog = guest_new(world.net, "hog", true);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    int flood = socket_in(hog, SOCK_DGRAM, NULL, 0);
    struct sockaddr_in to = { .sin_family = AF_INET, .sin_addr = { inet_addr(OUTSIDE_PUBLIC) } };
    for (int i = 1; i < TRACKED_CONNECTIONS; i++) {
        to.sin_port = htons(10000 + i);
        MUST(sendto(flood, "", 1, 0, (struct sockaddr *)&to, sizeof to));
    }

    connected(hog, SOCK_STREAM, OUTSIDE_PUBLIC, 80);
    cr_expect_eq(try_tcp(hog, OUTSIDE_PUBLIC, 80), ECONNREFUSED);
    cr_expect_eq(try_tcp(guest_new(world.net, "other", true), OUTSIDE_PUBLIC, 80), 0);
}

/* ---- DNS ---- */

struct question {
    uint8_t bytes[512];
    size_t len;
    struct sockaddr_in from;
};

/* Returns the first, on which every question arrives. */
static int start_with_silent_resolvers(void)
{
    world_start((struct network_config){ .resolvers = SILENT_RESOLVERS });
    for (int i = 2; i <= 8; i++) {
        auto_free char *address = xasprintf("127.0.0.%d", i);
        socket_in(world.host, SOCK_DGRAM, address, 53);
    }
    return socket_in(world.host, SOCK_DGRAM, "127.0.0.1", 53);
}

static int asker_new(int number)
{
    auto_free char *id = xasprintf("%d", number);
    return connected(guest_new(world.net, id, true), SOCK_DGRAM, NETWORK_RESOLVER_ADDRESS, 53);
}

static void ask(int asker)
{
    static const char question[] = "\0\7\1\0\0\1\0\0\0\0\0\0" A_TEST;
    MUST(fd_write_all(asker, question, sizeof question - 1, deadline_in(PATIENCE_MS), &err));
}

static struct question take_question(int resolver)
{
    struct question question;
    MUST(fd_wait(resolver, POLLIN, deadline_in(PATIENCE_MS), &err));
    question.len =
        MUST(recvfrom(resolver, question.bytes, sizeof question.bytes, 0,
                      (struct sockaddr *)&question.from, &(socklen_t){ sizeof question.from }));
    return question;
}

static void answer_with_outside(int resolver, struct question question)
{
    static const char record[] = "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xcb\0\x71\2";
    question.bytes[2] |= 0x80;
    question.bytes[7] = 1;
    memcpy(question.bytes + question.len, record, sizeof record - 1);
    MUST(sendto(resolver, question.bytes, question.len + sizeof record - 1, 0,
                (struct sockaddr *)&question.from, sizeof question.from));
}

static void ask_many(int asker, int count, int resolver)
{
    for (int i = 0; i < count; i++) {
        ask(asker);
        take_question(resolver);
    }
}

/* They are admitted in turn, so a later question that gets through shows that one was dropped. */
Test(limits, questions_of_a_sandbox)
{
    int resolver = start_with_silent_resolvers();
    int hog = asker_new(0), other = asker_new(1);
    ask_many(hog, QUESTIONS - 1, resolver);
    ask(hog);
    struct question last = take_question(resolver);

    ask(hog);
    ask_many(other, 1, resolver);
    cr_expect(is_silent(resolver));
    cr_expect(is_silent(hog));

    answer_with_outside(resolver, last);
    EVENTUALLY((ask(hog), !is_silent(resolver)));
}

Test(limits, questions_of_a_node)
{
    int resolver = start_with_silent_resolvers();
    int hogs[QUESTIONS_OF_NODE / QUESTIONS], late = asker_new(ARRAY_LEN(hogs));
    for (size_t i = 0; i < ARRAY_LEN(hogs); i++)
        hogs[i] = asker_new((int)i);
    for (size_t i = 0; i < ARRAY_LEN(hogs); i++)
        ask_many(hogs[i], QUESTIONS, resolver);

    ask(late);
    cr_expect(is_silent(resolver));
}

/* ---- Domain rules ---- */

static int guest_with_domain_rule(const char *id)
{
    const struct egress_policy policy = { false, (const char *[]){ "a.test" }, 1,
                                          (const char *[]){ EGRESS_EVERYWHERE }, 1 };
    MUST(network_create(world.net, id, NETWORK_VETH, &policy, &err));
    auto_free char *path = network_namespace_path(world.net, id);
    return MUST(netns_open(path, &err));
}

static void expect_closed(int fd)
{
    struct error err;
    char byte;
    ssize_t got = fd_read_some(fd, &byte, 1, deadline_in(PATIENCE_MS), &err);
    cr_expect(got == 0 || (got < 0 && err.code == ERR_CLOSED));
}

/* Returns the server's end, once all of `greeting` has come out there. */
static int send_through(int client, struct bytes greeting, int resolver, int listener)
{
    MUST(fd_write_all(client, greeting.data, greeting.len, deadline_in(PATIENCE_MS), &err));
    answer_with_outside(resolver, take_question(resolver));
    int server = socket_accept(listener);
    auto_free char *got = xmalloc(greeting.len);
    MUST(fd_read_all(server, got, greeting.len, deadline_in(PATIENCE_MS), &err));
    cr_assert(memcmp(got, greeting.data, greeting.len) == 0);
    return server;
}

static struct buffer head_of_size(size_t size)
{
    struct buffer head = { 0 };
    buffer_puts(&head, "GET / HTTP/1.1\r\nHost: a.test\r\nPadding: ");
    buffer_printf(&head, "%0*d\r\n\r\n", (int)(size - head.len - 4), 0);
    return head;
}

Test(limits, connections_under_domain_rules)
{
    fd_raise_limit();
    int resolver = start_with_silent_resolvers();
    int listener = socket_in(world.outside, SOCK_STREAM, NULL, 80);
    int hog = guest_with_domain_rule("hog"), other = guest_with_domain_rule("other");
    auto_buffer struct buffer head = head_of_size(100);
    const struct bytes request = { head.data, head.len };
    for (int i = 0; i < PROXIED_CONNECTIONS; i++)
        send_through(connected(hog, SOCK_STREAM, OUTSIDE_PUBLIC, 80), request, resolver, listener);

    /* One that was let in would wait longer for a head than this waits for its end. */
    expect_closed(connected(hog, SOCK_STREAM, OUTSIDE_PUBLIC, 80));
    send_through(connected(other, SOCK_STREAM, OUTSIDE_PUBLIC, 80), request, resolver, listener);
}

static void put_number(struct buffer *out, size_t number, size_t size)
{
    while (size-- > 0)
        buffer_append(out, &(uint8_t){ (uint8_t)(number >> 8 * size) }, 1);
}

/* In four records, of a hello with a name and padding. */
static struct buffer hello_of_size(size_t size)
{
    enum {
        RECORDS = 4,
        RECORD_HEAD = 5,
        RECORD_MAX = 16384
    };
    static const uint8_t start[] = { 3, 3, [35] = 0, 2, 0x13, 1, 1, 0 };
    static const char name_then_padding[] = "\0\0\0\13\0\11\0\0\6a.test\0\25";
    const size_t len = size - (size_t)RECORDS * RECORD_HEAD;

    auto_buffer struct buffer message = { 0 };
    put_number(&message, 1, 1);
    put_number(&message, len - message.len - 3, 3);
    buffer_append(&message, start, sizeof start);
    put_number(&message, len - message.len - 2, 2);
    buffer_append(&message, name_then_padding, sizeof name_then_padding - 1);
    put_number(&message, len - message.len - 2, 2);
    while (message.len < len)
        put_number(&message, 0, 1);

    struct buffer records = { 0 };
    for (size_t at = 0; at < len; at += RECORD_MAX) {
        buffer_puts(&records, "\x16\3\1");
        put_number(&records, MIN(len - at, RECORD_MAX), 2);
        buffer_append(&records, message.data + at, MIN(len - at, RECORD_MAX));
    }
    cr_assert_eq(records.len, size);
    return records;
}

static void expect_greeting_limit(uint16_t port, struct buffer (*of_size)(size_t))
{
    int resolver = start_with_silent_resolvers();
    int listener = socket_in(world.outside, SOCK_STREAM, NULL, port);
    int guest = guest_with_domain_rule("a");
    auto_buffer struct buffer largest = of_size(GREETING_BYTES),
                              excess = of_size(GREETING_BYTES + 1);
    send_through(connected(guest, SOCK_STREAM, OUTSIDE_PUBLIC, port),
                 (struct bytes){ largest.data, largest.len }, resolver, listener);

    /* All but the last byte, which could meet the reset. */
    int client = connected(guest, SOCK_STREAM, OUTSIDE_PUBLIC, port);
    MUST(fd_write_all(client, excess.data, GREETING_BYTES, deadline_in(PATIENCE_MS), &err));
    expect_closed(client);
    cr_expect(is_silent(resolver));
}

Test(limits, an_http_head)
{
    expect_greeting_limit(80, head_of_size);
}

Test(limits, a_tls_hello)
{
    expect_greeting_limit(443, hello_of_size);
}
