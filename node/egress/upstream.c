#include "egress/upstream.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/fd.h"
#include "base/file.h"

/* A client asks again after 5 s. By then it should have heard from a second server, if any. */
#define ANSWER_TIMEOUT_MS 4500
#define FAILOVER_TIMEOUT_MS 2000
#define RESOLV_CONF_MAX (64 * KIB)

ssize_t dns_stream_read(int fd, uint8_t *message, size_t capacity, int64_t deadline)
{
    struct error ignored;
    uint16_t prefix = 0;
    if (fd_read_all(fd, &prefix, sizeof prefix, deadline, &ignored) < 0)
        return -1;
    size_t len = ntohs(prefix);
    if (len > capacity || fd_read_all(fd, message, len, deadline, &ignored) < 0)
        return -1;
    return (ssize_t)len;
}

int dns_stream_write(int fd, const uint8_t *message, size_t len, int64_t deadline)
{
    uint16_t prefix = htons((uint16_t)len);
    auto_buffer struct buffer framed = { 0 };
    buffer_append(&framed, &prefix, sizeof prefix);
    buffer_append(&framed, message, len);
    return fd_write_all(fd, framed.data, framed.len, deadline, &(struct error){ 0 });
}

static ssize_t exchange(int fd, int type, const uint8_t *request, size_t len, uint8_t *reply,
                        int64_t deadline)
{
    if (type == SOCK_STREAM) {
        if (dns_stream_write(fd, request, len, deadline) < 0)
            return -1;
        return dns_stream_read(fd, reply, DNS_MESSAGE_MAX, deadline);
    }
    if (send(fd, request, len, 0) < 0)
        return -1;
    return fd_read_some(fd, reply, DNS_MESSAGE_MAX, deadline, &(struct error){ 0 });
}

/* A socket for each question gives it a random port, and keeps sandboxes' replies apart. */
static ssize_t ask(const struct resolver *server, int type, const uint8_t *request, size_t len,
                   uint8_t *reply, int timeout_ms)
{
    auto_fd int fd = socket(server->address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (connect(fd, (const struct sockaddr *)&server->address, server->address_len) < 0 &&
        errno != EINPROGRESS)
        return -1;

    ssize_t got = exchange(fd, type, request, len, reply, deadline_in(timeout_ms));
    return got > 0 && dns_is_reply_to(request, reply, (size_t)got) ? got : -1;
}

static void read_resolv_conf(struct resolvers *out)
{
    auto_buffer struct buffer text = { 0 }; /* an unreadable file counts as an empty one */
    file_read(AT_FDCWD, "/etc/resolv.conf", RESOLV_CONF_MAX, &text, &(struct error){ 0 });
    resolvers_parse_conf(buffer_text(&text), out);
}

size_t upstream_answer(const struct resolvers *configured, int type, const uint8_t *request,
                       size_t len, uint8_t reply[DNS_MESSAGE_MAX])
{
    enum dns_code objection = dns_judge(request, len);
    if (objection != DNS_NO_ERROR)
        return dns_write_failure(request, len, objection, reply);

    struct resolvers servers = *configured;
    if (servers.count == 0)
        read_resolv_conf(&servers);

    for (size_t i = 0; i < servers.count; i++) {
        bool last = i + 1 == servers.count;
        ssize_t got = ask(&servers.list[i], type, request, len, reply,
                          last ? ANSWER_TIMEOUT_MS : FAILOVER_TIMEOUT_MS);
        if (got > 0 && (last || !dns_server_gave_up(reply)))
            return (size_t)got;
    }
    return dns_write_failure(request, len, DNS_SERVER_FAILURE, reply);
}

struct lookup upstream_lookup(const struct resolvers *configured, const struct domain *name)
{
    uint8_t request[LOOKUP_MESSAGE_MAX];
    size_t len = lookup_write_request(name, (uint16_t)arc4random(), request);
    auto_free uint8_t *reply = xmalloc(DNS_MESSAGE_MAX);

    struct lookup found =
        lookup_read_reply(reply, upstream_answer(configured, SOCK_DGRAM, request, len, reply));
    if (!found.is_truncated)
        return found;
    return lookup_read_reply(reply, upstream_answer(configured, SOCK_STREAM, request, len, reply));
}
