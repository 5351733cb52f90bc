#include "egress/proxy.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <linux/netfilter_ipv4.h>

#include "base/socket.h"
#include "base/text.h"
#include "egress/dialer.h"
#include "egress/gate.h"
#include "egress/report.h"
#include "egress/upstream.h"

#define TLS_PORT 443
#define LANE_SIZE (64 * KIB) /* also the limit on a request's head and on a hello */
#define GREETING_TIMEOUT_MS 30000
#define FAILOVER_TIMEOUT_MS 5000
#define DIAL_TIMEOUT_MS 30000
#define RECHECK_MS 1000 /* how soon an idle connection notices that it is forbidden */

/* One direction. Bytes before `cleared` may be sent on. */
struct lane {
    size_t sent, cleared, len;
    bool has_ended, is_shut;
    char data[LANE_SIZE];
};

struct tunnel {
    const struct server_config *config;
    struct rules_file *sandbox;
    int client, server;
    uint32_t address; /* the one that the client asked for, until the server's replaces it */
    uint16_t port;
    struct gate gate;
    struct domain vetted; /* the last name that passed under these rules */
    struct lane up, down;
};

struct address_text {
    char text[INET_ADDRSTRLEN];
};

static struct address_text text_of(uint32_t address)
{
    struct address_text out;
    inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, out.text, sizeof out.text);
    return out;
}

/* ---- Judging ---- */

static bool name_is_permitted(struct tunnel *tunnel)
{
    const struct egress_rules *rules = &tunnel->sandbox->rules;
    const struct domain *name = &tunnel->gate.name;
    if (text_equal(name->text, tunnel->vetted.text))
        return true;
    /* A later policy may have opened the server's address, and then the name does not matter. */
    if (egress_permits_name(rules, name) ||
        (tunnel->server >= 0 && egress_permits_address(rules, tunnel->address))) {
        tunnel->vetted = *name;
        return true;
    }
    report_denial(tunnel->sandbox, "denied %s to %s", tunnel->port == TLS_PORT ? "TLS" : "HTTP",
                  name->text);
    return false;
}

static bool is_still_permitted(struct tunnel *tunnel)
{
    if (rules_file_is_current(tunnel->sandbox))
        return true;
    auto_rules_file struct rules_file *old = tunnel->sandbox;
    tunnel->sandbox = rules_file_read(EGRESS_FD_RULES, old->slot, &(struct error){ 0 });
    if (!tunnel->sandbox || !text_equal(tunnel->sandbox->instance, old->instance))
        return false;
    tunnel->vetted = (struct domain){ 0 };
    return name_is_permitted(tunnel);
}

static bool refuse_nameless(const struct tunnel *tunnel)
{
    report_denial(tunnel->sandbox, "denied TCP to %s:%u: no %s", text_of(tunnel->address).text,
                  tunnel->port,
                  tunnel->port == TLS_PORT ? "TLS hello with a server name"
                                           : "well-formed HTTP/1 request for a domain");
    return false;
}

static bool clear_requests(struct tunnel *tunnel)
{
    struct lane *up = &tunnel->up;
    for (;;) {
        struct bytes pending = { up->data + up->cleared, up->len - up->cleared };
        ssize_t len = gate_clear(&tunnel->gate, pending);
        if (len == GATE_REFUSED || (len == 0 && pending.len == LANE_SIZE))
            return refuse_nameless(tunnel);
        if (len == 0)
            return true;
        if (!name_is_permitted(tunnel))
            return false;
        up->cleared += (size_t)len;
    }
}

/* ---- Moving bytes ---- */

static bool lane_has_room(const struct lane *lane)
{
    return !lane->has_ended && lane->len < LANE_SIZE;
}

static bool lane_fill(struct lane *lane, int from)
{
    if (!lane_has_room(lane))
        return true;
    ssize_t got = read(from, lane->data + lane->len, LANE_SIZE - lane->len);
    if (got < 0)
        return errno == EAGAIN;
    lane->len += (size_t)got;
    lane->has_ended = got == 0;
    return true;
}

static bool lane_drain(struct lane *lane, int to)
{
    if (lane->sent < lane->cleared) {
        ssize_t put = write(to, lane->data + lane->sent, lane->cleared - lane->sent);
        if (put < 0)
            return errno == EAGAIN;
        lane->sent += (size_t)put;
    }
    if (lane->sent < lane->cleared)
        return true;

    lane->len -= lane->cleared;
    memmove(lane->data, lane->data + lane->cleared, lane->len);
    lane->sent = lane->cleared = 0;
    if (lane->has_ended && !lane->is_shut) {
        shutdown(to, SHUT_WR);
        lane->is_shut = true;
    }
    return true;
}

/* A socket that nothing is wanted of is left out, or its hang-up would end every wait. */
static struct pollfd interest(int fd, const struct lane *from_it, const struct lane *to_it)
{
    int events = (lane_has_room(from_it) ? POLLIN : 0) | (to_it->cleared > 0 ? POLLOUT : 0);
    return (struct pollfd){ events ? fd : -1, (short)events };
}

static bool take_replies(struct tunnel *tunnel)
{
    struct lane *down = &tunnel->down;
    if (!lane_fill(down, tunnel->server))
        return false;
    gate_observe(&tunnel->gate,
                 (struct bytes){ down->data + down->cleared, down->len - down->cleared });
    down->cleared = down->len;
    return true;
}

/* The rules are checked between reading and writing, so nothing sent after a change slips by. */
static bool relay(struct tunnel *tunnel)
{
    struct lane *up = &tunnel->up, *down = &tunnel->down;
    while (is_still_permitted(tunnel) && clear_requests(tunnel) &&
           lane_drain(down, tunnel->client) && lane_drain(up, tunnel->server)) {
        if (up->is_shut && down->is_shut)
            return true;
        struct pollfd ready[] = { interest(tunnel->client, up, down),
                                  interest(tunnel->server, down, up) };
        poll(ready, ARRAY_LEN(ready), RECHECK_MS);
        if ((ready[0].revents && !lane_fill(up, tunnel->client)) ||
            (ready[1].revents && !take_replies(tunnel)))
            return false;
    }
    return false;
}

/* ---- Setting up ---- */

/* A peer that has vanished is given up in the end, but not a guest that stands still for a save. */
static void tune(int fd)
{
    static const int probe_interval_s = 300;
    socket_tune(fd);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &probe_interval_s, sizeof probe_interval_s);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_interval_s, sizeof probe_interval_s);
}

static bool find_destination(struct tunnel *tunnel)
{
    struct sockaddr_in asked;
    if (getsockopt(tunnel->client, IPPROTO_IP, SO_ORIGINAL_DST, &asked,
                   &(socklen_t){ sizeof asked }) < 0)
        return false;
    tunnel->address = ntohl(asked.sin_addr.s_addr);
    tunnel->port = ntohs(asked.sin_port);
    gate_init(&tunnel->gate, tunnel->port == TLS_PORT ? GATE_TLS_HELLO : GATE_HTTP_HEAD);
    return true;
}

static bool await_name(struct tunnel *tunnel)
{
    int64_t deadline = deadline_in(GREETING_TIMEOUT_MS);
    while (tunnel->up.cleared == 0) {
        if (fd_wait(tunnel->client, POLLIN, deadline, &(struct error){ 0 }) < 0 ||
            !lane_fill(&tunnel->up, tunnel->client) || tunnel->up.has_ended)
            return refuse_nameless(tunnel);
        if (!clear_requests(tunnel))
            return false;
    }
    return true;
}

/* Leaves those that are open, with the client's own choice first if the name really has it. */
static void choose_addresses(const struct tunnel *tunnel, struct lookup *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        uint32_t address = found->addresses[i];
        if (!address_policy_permits(&tunnel->config->addresses, address)) {
            report_denial(tunnel->sandbox, "denied %s at %s: that address is closed",
                          tunnel->gate.name.text, text_of(address).text);
            continue;
        }
        size_t place = address == tunnel->address ? 0 : kept;
        found->addresses[kept++] = found->addresses[place];
        found->addresses[place] = address;
    }
    found->count = kept;
}

static bool dial(struct tunnel *tunnel)
{
    if (!is_still_permitted(tunnel))
        return false;
    struct lookup found = upstream_lookup(&tunnel->config->resolvers, &tunnel->gate.name);
    choose_addresses(tunnel, &found);

    for (size_t i = 0; i < found.count && tunnel->server < 0; i++) {
        int timeout_ms = i + 1 < found.count ? FAILOVER_TIMEOUT_MS : DIAL_TIMEOUT_MS;
        tunnel->address = found.addresses[i];
        tunnel->server = dialer_connect(tunnel->address, tunnel->port, deadline_in(timeout_ms));
    }
    if (tunnel->server < 0)
        return false;
    tune(tunnel->server);
    return true;
}

/* A plain close would pass for the end of the data. */
static void reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger));
}

void proxy_serve(const struct server_config *config, unsigned slot, int client)
{
    auto_free struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
    tunnel->config = config;
    tunnel->client = client;
    tunnel->server = -1;
    tunnel->sandbox = rules_file_read(EGRESS_FD_RULES, slot, &(struct error){ 0 });
    tune(client);

    if (!tunnel->sandbox || !find_destination(tunnel) || !await_name(tunnel) || !dial(tunnel) ||
        !relay(tunnel)) {
        reset_on_close(client);
        reset_on_close(tunnel->server);
    }
    fd_release(&tunnel->server);
    rules_file_release(&tunnel->sandbox);
}
