/* What a guest can and cannot reach. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "net/netlink.h"
#include "net/netns.h"
#include "net/nft.h"
#include "world.h"

static void begin(void)
{
    world_begin();
    world_start((struct network_config){ 0 });
}

TestSuite(traffic, .init = begin, .fini = world_end, .timeout = 120);

static int udp_to_outside(int guest, const char *from, uint16_t port)
{
    int fd = socket_in(guest, SOCK_DGRAM, from, 4000);
    cr_assert_eq(socket_connect(fd, OUTSIDE_PUBLIC, port, PATIENCE_MS), 0);
    return fd;
}

/* Forks of one snapshot pick the same ports. */
Test(traffic, guests_with_identical_flows_each_get_their_own_replies)
{
    const char *const ids[] = { "a", "b" };
    int clients[2], servers[2];
    int listener = socket_in(world.outside, SOCK_STREAM, NULL, 80);
    for (size_t i = 0; i < 2; i++) {
        int guest = guest_new(world.net, ids[i], true);
        {
            auto_netns int way_back = MUST(netns_enter(guest, &err));
            MUST(netns_sysctl_set("ipv4/ip_local_port_range", "4000 4000", &err));
        }
        clients[i] = socket_in(guest, SOCK_STREAM, NULL, 0);
        cr_assert_eq(socket_connect(clients[i], OUTSIDE_PUBLIC, 80, PATIENCE_MS), 0);
        servers[i] = socket_accept(listener);
    }
    for (size_t i = 0; i < 2; i++) {
        say(servers[i], ids[i]);
        hear(clients[i], ids[i]);
    }
}

Test(traffic, the_host_private_ranges_and_the_router_are_refused)
{
    int guest = guest_new(world.net, "a", true);
    socket_in(world.host, SOCK_STREAM, NULL, 80);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), 0);

    /* The last two are the ends of the first node's uplink. */
    const char *const closed[] = {
        HOST_PUBLIC,
        HOST_PRIVATE,
        OUTSIDE_PRIVATE,
        NETWORK_GATEWAY_ADDRESS,
        NETWORK_RESOLVER_ADDRESS,
        "169.254.64.0",
        "169.254.64.1",
    };
    for (size_t i = 0; i < ARRAY_LEN(closed); i++)
        cr_expect_eq(try_tcp(guest, closed[i], 80), ECONNREFUSED, "%s", closed[i]);
}

Test(traffic, an_address_that_the_host_gains_is_closed_from_the_start)
{
    int guest = guest_new(world.net, "a", true);
    socket_in(world.host, SOCK_STREAM, NULL, 80);
    auto_netlink struct nl_sock *host = netlink_open(NETLINK_HERE, &(struct error){ 0 });
    MUST(netlink_add_address(host, HOST_LINK, "198.51.100.1/24", 0, &err));
    cr_assert_eq(try_tcp(guest, "198.51.100.1", 80), ECONNREFUSED);
}

Test(traffic, the_host_stays_closed_when_its_firewall_is_flushed_with_no_agent)
{
    int guest = guest_new(world.net, "a", true);
    socket_in(world.host, SOCK_STREAM, NULL, 80);
    network_close(TAKE(world.net));
    MUST(nft_apply("flush ruleset", &err));
    cr_assert_eq(try_tcp(guest, HOST_PUBLIC, 80), ECONNREFUSED);
    cr_assert_eq(try_tcp(guest, HOST_PRIVATE, 80), ECONNREFUSED);
}

Test(traffic, a_host_dnat_rule_does_not_open_a_private_address)
{
    int guest = guest_new(world.net, "a", true);
    int private = socket_in(world.outside, SOCK_DGRAM, OUTSIDE_PRIVATE, 80);
    MUST(
        nft_apply("table ip other { chain in { type nat hook prerouting priority dstnat; "
                  "udp dport 80 dnat to " OUTSIDE_PRIVATE "; }; }",
                  &err));
    say(udp_to_outside(guest, NULL, 80), "hello");
    cr_assert(is_silent(private));
}

Test(traffic, the_operator_opens_and_closes_ranges_but_never_the_host)
{
    int guest = guest_new(world.net, "a", true);
    socket_in(world.host, SOCK_STREAM, NULL, 80);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    world_start(
        (struct network_config){ .allow = "10.9.0.0/24,10.0.0.0/8", .deny = OUTSIDE_PUBLIC });
    cr_expect_eq(try_tcp(guest, OUTSIDE_PRIVATE, 80), 0);
    cr_expect_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), ECONNREFUSED);
    cr_expect_eq(try_tcp(guest, HOST_PRIVATE, 80), ECONNREFUSED);
}

Test(traffic, another_source_address_goes_nowhere)
{
    int guest = guest_new(world.net, "a", true);
    int server = socket_in(world.outside, SOCK_DGRAM, NULL, 80);
    auto_netlink struct nl_sock *sock = netlink_open(guest, &(struct error){ 0 });
    MUST(netlink_add_address(sock, NETWORK_GUEST_LINK, "198.51.100.9", 0, &err));

    say(udp_to_outside(guest, "198.51.100.9", 80), "wrong source");
    say(udp_to_outside(guest, NETWORK_GUEST_ADDRESS, 80), "right source");
    hear(server, "right source");
    cr_assert(is_silent(server));
}

Test(traffic, closing_the_internet_cuts_open_flows_both_ways)
{
    int guest = guest_new(world.net, "a", false);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), ECONNREFUSED);
    cr_assert_eq(try_tcp(guest, NETWORK_RESOLVER_ADDRESS, 53), ECONNREFUSED);

    MUST(network_set_egress(world.net, "a", OPEN, &err));
    int server = socket_in(world.outside, SOCK_DGRAM, NULL, 80);
    int client = udp_to_outside(guest, NULL, 80);
    say(client, "open");
    hear_and_turn(server, "open");
    say(server, "still open");
    hear(client, "still open");

    MUST(network_set_egress(world.net, "a", OFF, &err));
    say(server, "in");
    cr_assert(is_silent(client));
    say(client, "out");
    cr_assert(is_silent(server));
}

Test(traffic, a_slots_next_tenant_gets_nothing_meant_for_the_last)
{
    int server = socket_in(world.outside, SOCK_DGRAM, NULL, 80);
    say(udp_to_outside(guest_new(world.net, "a", true), NULL, 80), "hello");
    hear_and_turn(server, "hello");
    MUST(network_destroy(world.net, "a", &err));

    world_start((struct network_config){ 0 }); /* the rotation starts over */
    int heir = socket_in(guest_new(world.net, "b", true), SOCK_DGRAM, NULL, 4000);
    say(server, "secret");
    cr_assert(is_silent(heir));
}

/* One half of a UDP datagram to port 80 that says "8 bytes!". */
static void send_fragment(int guest, bool first)
{
    struct {
        struct iphdr ip;
        uint8_t payload[8];
    } packet = { .ip = { .version = 4, .ihl = 5, .id = 7, .ttl = 64, .protocol = IPPROTO_UDP } };
    packet.ip.frag_off = htons(first ? IP_MF : 1);
    packet.ip.daddr = inet_addr(OUTSIDE_PUBLIC);
    memcpy(packet.payload, first ? "\x0f\xa0\0\x50\0\x10\0\0" : "8 bytes!", sizeof packet.payload);

    auto_netns int way_back = MUST(netns_enter(guest, &err));
    auto_fd int raw = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
    struct sockaddr_in to = { .sin_family = AF_INET, .sin_addr = { packet.ip.daddr } };
    MUST(sendto(raw, &packet, sizeof packet, 0, (struct sockaddr *)&to, sizeof to));
}

Test(traffic, fragments_are_joined_within_a_guest_but_not_across_guests)
{
    int a = guest_new(world.net, "a", true), b = guest_new(world.net, "b", true);
    int server = socket_in(world.outside, SOCK_DGRAM, NULL, 80);
    send_fragment(a, true);
    send_fragment(b, false);
    cr_assert(is_silent(server));
    send_fragment(a, false);
    hear(server, "8 bytes!");
}

Test(traffic, icmp_errors_reach_the_guest)
{
    int client = udp_to_outside(guest_new(world.net, "a", true), NULL, 81);
    say(client, "anyone?");
    cr_assert_eq(poll(&(struct pollfd){ client, POLLIN }, 1, PATIENCE_MS), 1);
    cr_assert_eq(recv(client, NULL, 0, 0), -1);
    cr_assert_eq(errno, ECONNREFUSED);
}

Test(traffic, tcp_segments_fit_a_narrow_host_link)
{
    struct ifreq narrow = { .ifr_name = HOST_LINK, .ifr_mtu = 1280 };
    cr_assert_eq(ioctl(socket_in(world.host, SOCK_DGRAM, NULL, 0), SIOCSIFMTU, &narrow), 0);
    int listener = socket_in(world.outside, SOCK_STREAM, NULL, 80);
    int client = socket_in(guest_new(world.net, "a", true), SOCK_STREAM, NULL, 0);
    cr_assert_eq(socket_connect(client, OUTSIDE_PUBLIC, 80, PATIENCE_MS), 0);

    const int ends[] = { client, socket_accept(listener) };
    for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
        int segment = 0;
        getsockopt(ends[i], IPPROTO_TCP, TCP_MAXSEG, &segment, &(socklen_t){ sizeof segment });
        cr_expect(segment > 1200 && segment <= 1240, "end %zu sends %d bytes", i, segment);
    }
}

Test(traffic, the_agent_reaches_the_right_guest_with_or_without_internet)
{
    const char *const ids[] = { "a", "b" };
    int listeners[2];
    for (size_t i = 0; i < 2; i++)
        listeners[i] = socket_in(guest_new(world.net, ids[i], i == 0), SOCK_STREAM, NULL, 7000);

    for (size_t i = 0; i < 2; i++) {
        int agent = -1;
        MUST(network_connect(world.net, ids[i], 7000, PATIENCE_MS, &agent, &err));
        int guest = socket_accept(listeners[i]);
        say(agent, ids[i]);
        hear(guest, ids[i]);
        say(guest, "welcome");
        hear(agent, "welcome");
    }

    struct error err;
    cr_assert_eq(network_connect(world.net, "a", 7001, PATIENCE_MS, &(int){ -1 }, &err), -1);
    cr_assert_eq(err.code, ERR_UNAVAILABLE);
    cr_assert(strstr(err.message, "refused"), "%s", err.message);
}

Test(traffic, a_tap_carries_the_agents_frames_and_outlives_its_descriptor)
{
    enum {
        VNET_HEADER = 10,
        ADDRESSES = VNET_HEADER + 14 + 12
    };
    MUST(network_create(world.net, "vm", NETWORK_TAP, OPEN, &err));
    world_start((struct network_config){ 0 });
    int tap = -1;
    MUST(network_open_tap(world.net, "vm", &tap, &err));
    MUST(network_connect(world.net, "vm", 7000, 0, &(int){ -1 }, &err));

    uint8_t frame[2048];
    MUST(fd_wait(tap, POLLIN, deadline_in(PATIENCE_MS), &err));
    MUST(fd_read_some(tap, frame, sizeof frame, deadline_in(PATIENCE_MS), &err));
    cr_expect_arr_eq(frame + VNET_HEADER, "\2pdk\0\2\2pdk\0\1\x08\0", 14);
    cr_expect_arr_eq(frame + ADDRESSES, ((uint8_t[]){ 169, 254, 0, 1, 169, 254, 0, 2 }), 8);
}

Test(traffic, a_tap_is_opened_though_a_forked_child_still_holds_it)
{
    MUST(network_create(world.net, "vm", NETWORK_TAP, OPEN, &err));
    int tap = -1;
    MUST(network_open_tap(world.net, "vm", &tap, &err));
    if (fork() == 0) {
        clock_sleep_ms(300);
        _exit(0);
    }
    close(tap);
    MUST(network_open_tap(world.net, "vm", &tap, &err));
}
