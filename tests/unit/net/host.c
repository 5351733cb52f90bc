/* What a node does to its host, over its whole life. */
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mount.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include "base/file.h"
#include "net/netlink.h"
#include "net/netns.h"
#include "net/nft.h"
#include "net/slot.h"
#include "world.h"

TestSuite(host, .init = world_begin, .fini = world_end, .timeout = 120);

static void describe_link(const char *link, UNUSED const char *alias, void *out)
{
    auto_free char *key = xasprintf("ipv4/conf/%s/forwarding", link);
    buffer_printf(out, "%s forwards=%d\n", link, netns_sysctl_is_on(key));
}

static char *describe(int ns)
{
    auto_netns int way_back = MUST(netns_enter(ns, &err));
    struct buffer out = { 0 };
    auto_netlink struct nl_sock *sock = netlink_open(NETLINK_HERE, &(struct error){ 0 });
    MUST(netlink_each_link(sock, describe_link, &out, &err));
    describe_link("all", "", &out);
    describe_link("default", "", &out);
    buffer_printf(&out, "redirects=%d\n", netns_sysctl_is_on("ipv4/conf/all/accept_redirects"));

    json_auto_t *rules = nft_list("list ruleset", &(struct error){ 0 });
    auto_free char *text = json_dumps(rules, 0);
    buffer_puts(&out, text);
    MUST(file_read(AT_FDCWD, "/proc/thread-self/mountinfo", MIB, &out, &err));
    return buffer_take(&out);
}

static bool has_our_table(void)
{
    auto_free char *host = describe(world.host);
    return strstr(host, "\"paddock_");
}

Test(host, the_last_purge_leaves_the_host_as_it_was)
{
    MUST(netns_sysctl_set("ipv4/conf/all/accept_redirects", "0", &err));
    MUST(netns_sysctl_set("ipv4/conf/lo/forwarding", "1", &err));
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    auto_free char *before = describe(world.host);

    world_start((struct network_config){ 0 });
    struct network *other = node_open((struct network_config){ .dir = OTHER_NODE_DIR });
    int first_guest = guest_new(world.net, "a", true);
    int other_guest = guest_new(other, "a", true);
    cr_assert_eq(try_tcp(first_guest, OUTSIDE_PUBLIC, 80), 0);
    cr_assert_eq(try_tcp(other_guest, OUTSIDE_PUBLIC, 80), 0);
    network_close(other);

    network_close(TAKE(world.net));
    MUST(network_purge(NODE_DIR, &err));
    cr_assert_eq(try_tcp(other_guest, OUTSIDE_PUBLIC, 80), 0);
    MUST(network_purge(OTHER_NODE_DIR, &err));

    auto_free char *after = describe(world.host);
    cr_assert_str_eq(after, before);
    cr_assert_neq(access(NODE_DIR, F_OK), 0);
    cr_assert_eq(rmdir("/run/paddock-net"), 0, "a record is left");
}

Test(host, it_routes_for_its_neighbours_only_once_its_operator_says_so)
{
    world_start((struct network_config){ 0 });
    int lan = MUST(netns_create("/run/lan", &err));
    auto_netlink struct nl_sock *host = netlink_open(NETLINK_HERE, &(struct error){ 0 });
    auto_netlink struct nl_sock *peer = netlink_open(lan, &(struct error){ 0 });
    MUST(
        netlink_add_veth(host, (struct veth_end){ "lan" }, (struct veth_end){ "eth0" }, lan, &err));
    MUST(netlink_set_link_up(host, "lan", (struct link_change){ 0 }, &err));
    MUST(netlink_set_link_up(peer, "eth0", (struct link_change){ 0 }, &err));
    MUST(netlink_await_carrier(host, "lan", &err));
    MUST(netlink_add_address(host, "lan", "198.51.100.1/24", 0, &err));
    MUST(netlink_add_address(peer, "eth0", "198.51.100.2/24", 0, &err));
    MUST(netlink_add_route(peer, RT_TABLE_MAIN, "0.0.0.0/0", "eth0", "198.51.100.1", &err));
    auto_netlink struct nl_sock *outside = netlink_open(world.outside, &(struct error){ 0 });
    MUST(netlink_add_route(outside, RT_TABLE_MAIN, "198.51.100.0/24", "eth0", HOST_PUBLIC, &err));

    /* A link that came after the node still carries sandboxes' replies. */
    socket_in(lan, SOCK_STREAM, NULL, 80);
    cr_assert_eq(try_tcp(guest_new(world.net, "a", true), "198.51.100.2", 80), 0);

    int server = socket_in(world.outside, SOCK_DGRAM, NULL, 80);
    int client = socket_in(lan, SOCK_DGRAM, NULL, 0);
    cr_assert_eq(socket_connect(client, OUTSIDE_PUBLIC, 80, PATIENCE_MS), 0);
    say(client, "hello");
    cr_assert(is_silent(server));

    MUST(netns_sysctl_set("ipv4/ip_forward", "1", &err));
    EVENTUALLY((say(client, "hello"), !is_silent(server)));
    network_close(TAKE(world.net));
    MUST(network_purge(NODE_DIR, &err));
    cr_assert(netns_sysctl_is_on("ipv4/conf/lan/forwarding"));
}

/* Returns a new namespace with one link to the host's `bridge`, which is its default route. */
static int join_bridge(const char *bridge, const char *port, const char *address,
                       const char *gateway)
{
    auto_free char *path = xasprintf("/run/%s", port);
    int ns = MUST(netns_create(path, &err));
    auto_netlink struct nl_sock *host = netlink_open(NETLINK_HERE, &(struct error){ 0 });
    auto_netlink struct nl_sock *peer = netlink_open(ns, &(struct error){ 0 });
    MUST(netlink_add_veth(host, (struct veth_end){ port }, (struct veth_end){ "eth0" }, ns, &err));
    auto_free char *command = xasprintf("ip link set %s master %s up", port, bridge);
    cr_assert_eq(system(command), 0, "%s", command);
    MUST(netlink_set_link_up(peer, "eth0", (struct link_change){ 0 }, &err));
    MUST(netlink_await_carrier(host, bridge, &err));
    MUST(netlink_add_address(peer, "eth0", address, 0, &err));
    MUST(netlink_add_route(peer, RT_TABLE_MAIN, "0.0.0.0/0", "eth0", gateway, &err));
    return ns;
}

Test(host, its_bridges_go_on_switching_and_are_not_joined)
{
    struct error absent;
    if (netns_sysctl_set("bridge/bridge-nf-call-iptables", "1", &absent) < 0)
        cr_log_warn("without br_netfilter, no bridged packet meets the guard");
    world_start((struct network_config){ 0 });
    cr_assert_eq(
        system("ip link add br0 up type bridge && ip address add 198.51.100.1/24 dev br0 &&"
               "ip link add br1 up type bridge && ip address add 192.0.2.1/24 dev br1"),
        0);
    int client = join_bridge("br0", "client", "198.51.100.2/24", "198.51.100.1");
    int near = join_bridge("br0", "near", "198.51.100.3/24", "198.51.100.1");
    int far = join_bridge("br1", "far", "192.0.2.2/24", "192.0.2.1");

    socket_in(near, SOCK_STREAM, NULL, 80);
    cr_assert_eq(try_tcp(client, "198.51.100.3", 80), 0);

    int server = socket_in(far, SOCK_DGRAM, NULL, 80);
    int sender = socket_in(client, SOCK_DGRAM, NULL, 0);
    cr_assert_eq(socket_connect(sender, "192.0.2.2", 80, PATIENCE_MS), 0);
    say(sender, "hello");
    cr_assert(is_silent(server));
    MUST(netns_sysctl_set("ipv4/ip_forward", "1", &err));
    EVENTUALLY((say(sender, "hello"), !is_silent(server)));
}

Test(host, a_flushed_table_comes_back)
{
    world_start((struct network_config){ 0 });
    int guest = guest_new(world.net, "a", true);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    MUST(nft_apply("flush ruleset", &err));
    EVENTUALLY(has_our_table());
    cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), 0);
}

Test(host, a_restart_keeps_connections_and_clears_half_made_links)
{
    world_start((struct network_config){ 0 });
    int listener = socket_in(world.outside, SOCK_STREAM, NULL, 80);
    int client = socket_in(guest_new(world.net, "open", true), SOCK_STREAM, NULL, 0);
    int closed = guest_new(world.net, "closed", false);
    cr_assert_eq(socket_connect(client, OUTSIDE_PUBLIC, 80, PATIENCE_MS), 0);
    int server = socket_accept(listener);
    int router = MUST(netns_open(NODE_DIR "/router", &err));
    int half_made = MUST(netns_create(NODE_DIR "/guests/half", &err));
    MUST(slot_attach(router, 99, half_made, NETWORK_VETH, &err));

    world_start((struct network_config){ 0 });
    MUST(network_adopt(world.net, "open", &err));
    say(server, "in");
    hear(client, "in");
    say(client, "out");
    hear(server, "out");
    cr_assert_eq(try_tcp(closed, OUTSIDE_PUBLIC, 80), ECONNREFUSED);

    struct error refusal;
    cr_assert_eq(network_adopt(world.net, "half", &refusal), -1);
    cr_assert_eq(refusal.code, ERR_NOT_FOUND);
    auto_free char *links = describe(router);
    cr_assert(!strstr(links, "sb99 "));
    MUST(network_destroy(world.net, "half", &err));
    cr_assert_neq(access(NODE_DIR "/guests/half", F_OK), 0);
}

Test(host, a_lost_router_is_replaced)
{
    world_start((struct network_config){ 0 });
    guest_new(world.net, "old", true);
    cr_assert_eq(umount2(NODE_DIR "/router", MNT_DETACH), 0);

    world_start((struct network_config){ 0 });
    cr_assert_eq(network_adopt(world.net, "old", &(struct error){ 0 }), -1);
    int guest = guest_new(world.net, "new", true);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), 0);
    cr_assert_eq(try_tcp(guest, NETWORK_RESOLVER_ADDRESS, 53), 0);
}

enum {
    THREADS = 8,
    GUESTS = 256
};

struct worker {
    pthread_t thread;
    int number;
    bool create;
    int result;
    struct error err;
};

/* Asserts nothing: a failure off the main thread would skip the test's clean-up. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int i = worker->number; i < GUESTS && worker->result == 0; i += THREADS) {
        auto_free char *id = xasprintf("%d", i);
        worker->result = worker->create
                             ? network_create(world.net, id, NETWORK_VETH, OPEN, &worker->err)
                             : network_destroy(world.net, id, &worker->err);
    }
    return NULL;
}

static void in_parallel(bool create)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){ .number = i, .create = create };
        cr_assert_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        cr_expect_eq(workers[i].result, 0, "%s", workers[i].err.message);
    }
}

Test(host, hundreds_of_guests_come_and_go_in_parallel)
{
    world_start((struct network_config){ 0 });
    socket_in(world.outside, SOCK_STREAM, NULL, 80);
    int router = MUST(netns_open(NODE_DIR "/router", &err));
    auto_free char *before = describe(router);
    in_parallel(true);
    for (int i = 0; i < GUESTS; i++) {
        auto_free char *path = xasprintf(NODE_DIR "/guests/%d", i);
        auto_fd int guest = MUST(netns_open(path, &err));
        cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), 0, "guest %d", i);
    }
    in_parallel(false);
    auto_free char *after = describe(router);
    cr_assert_str_eq(after, before);
}

Test(host, bad_settings_and_ids_are_refused_by_name)
{
    struct network_config config = { NODE_DIR, PADDOCK_BIN_DIR "/paddock-egress", .allow = "lan" };
    struct error err;
    cr_assert_eq(network_open(&config, &world.net, &err), -1);
    cr_expect(strstr(err.message, "'lan'"), "%s", err.message);

    config.allow = NULL;
    config.resolvers = "dns.test";
    cr_assert_eq(network_open(&config, &world.net, &err), -1);
    cr_expect(strstr(err.message, "--dns: 'dns.test'"), "%s", err.message);

    world_start((struct network_config){ 0 });
    cr_assert_eq(network_create(world.net, "../router", NETWORK_VETH, OPEN, &err), -1);
    cr_expect_eq(err.code, ERR_INVALID);
}

static bool doctor_objects(void)
{
    struct network_firewall_report report;
    MUST(network_check_firewall(&report, &err));
    return *report.problem;
}

Test(host, doctor_reads_both_kinds_of_iptables)
{
    static const struct {
        const char *change;
        bool blocks;
    } steps[] = {
        { "-A FORWARD -m conntrack --ctstate INVALID -j DROP", false },
        { "-P FORWARD DROP", true },
        { "-P FORWARD ACCEPT", false },
        { "-A FORWARD -j REJECT", true },
        { "-I FORWARD -i pdk+ -j ACCEPT", false },
    };
    const char *const programs[] = { "iptables-nft", "iptables-legacy" };
    for (size_t p = 0; p < ARRAY_LEN(programs); p++) {
        for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
            auto_free char *command = xasprintf("/usr/sbin/%s %s", programs[p], steps[i].change);
            cr_assert_eq(system(command), 0, "%s", command);
            cr_expect_eq(doctor_objects(), steps[i].blocks, "%s", command);
        }
    }
}

Test(host, doctor_spots_a_dropping_firewall_and_its_remedy_works)
{
    world_start((struct network_config){ 0 });
    int guest = guest_new(world.net, "a", true);
    socket_in(world.outside, SOCK_STREAM, NULL, 80);

    const char *const endings[] = { "policy drop", "ct state established accept; counter reject" };
    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        struct network_firewall_report report;
        auto_free char *firewall =
            xasprintf("table inet wall { chain fw { type filter hook forward priority 0; %s; }; }",
                      endings[i]);
        MUST(nft_apply(firewall, &err));
        MUST(network_check_firewall(&report, &err));
        cr_assert(strstr(report.problem, "inet wall fw"), "%s", report.problem);

        *strrchr(report.remedy, '\'') = '\0';
        MUST(nft_apply(report.remedy + strlen("nft '"), &err));
        cr_assert_eq(try_tcp(guest, OUTSIDE_PUBLIC, 80), 0);
        MUST(network_check_firewall(&report, &err));
        cr_assert_str_empty(report.problem);
        MUST(nft_apply("delete table inet wall", &err));
    }
}
