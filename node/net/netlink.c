#include "net/netlink.h"

#include <errno.h>
#include <net/if.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>
#include <netlink/route/rule.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "net/netns.h"

#define RULE_PRIORITY 1000
#define CARRIER_TIMEOUT_MS 10000

/* libnl's objects share one header, and so one way to release them. */
static void object_release(void *variable)
{
    nl_object_put(*(struct nl_object **)variable);
}
#define auto_object __attribute__((cleanup(object_release)))

static void address_release(struct nl_addr **address)
{
    nl_addr_put(*address);
}
#define auto_address __attribute__((cleanup(address_release)))

static void *allocated(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

/* Every address here is a constant or our own formatting, so only memory can fail. */
static struct nl_addr *address_new(const char *text, int family)
{
    struct nl_addr *address = NULL;
    nl_addr_parse(text, family, &address);
    return allocated(address);
}

int netlink_check(int result, const char *action, const char *subject, struct error *err)
{
    if (result >= 0)
        return 0;
    bool missing = result == -NLE_NODEV || result == -NLE_OBJ_NOTFOUND;
    return error_set(err, missing ? ERR_NOT_FOUND : ERR_INTERNAL, "%s %s: %s", action, subject,
                     nl_geterror(result));
}

struct nl_sock *netlink_open_protocol(int ns, int protocol, struct error *err)
{
    auto_netns int way_back = ns == NETLINK_HERE ? -1 : netns_enter(ns, err);
    if (ns != NETLINK_HERE && way_back < 0)
        return NULL;

    struct nl_sock *sock = allocated(nl_socket_alloc());
    if (netlink_check(nl_connect(sock, protocol), "open", "a netlink socket", err) < 0) {
        nl_socket_free(sock);
        return NULL;
    }
    return sock;
}

struct nl_sock *netlink_open(int ns, struct error *err)
{
    return netlink_open_protocol(ns, NETLINK_ROUTE, err);
}

void netlink_release(struct nl_sock **sock)
{
    nl_socket_free(*sock);
}

static void set_mac(struct rtnl_link *link, const char *mac)
{
    if (!mac)
        return;
    auto_address struct nl_addr *address = address_new(mac, AF_LLC);
    rtnl_link_set_addr(link, address);
}

static void describe_end(struct rtnl_link *link, struct veth_end end)
{
    rtnl_link_set_name(link, end.name);
    set_mac(link, end.mac);
    /* Otherwise each end gets a queue, with its sysfs entries, for every CPU. */
    rtnl_link_set_num_rx_queues(link, 1);
    rtnl_link_set_num_tx_queues(link, 1);
}

int netlink_add_veth(struct nl_sock *sock, struct veth_end here, struct veth_end peer, int peer_ns,
                     struct error *err)
{
    auto_object struct rtnl_link *link = allocated(rtnl_link_veth_alloc());
    auto_object struct rtnl_link *other = rtnl_link_veth_get_peer(link);
    describe_end(link, here);
    describe_end(other, peer);
    rtnl_link_set_ns_fd(other, peer_ns);
    return netlink_check(rtnl_link_add(sock, link, NLM_F_CREATE | NLM_F_EXCL), "add link",
                         here.name, err);
}

int netlink_delete_link(struct nl_sock *sock, const char *link, struct error *err)
{
    auto_object struct rtnl_link *request = allocated(rtnl_link_alloc());
    rtnl_link_set_name(request, link);
    int result = rtnl_link_delete(sock, request);
    return result == -NLE_NODEV ? 0 : netlink_check(result, "delete link", link, err);
}

int netlink_link_index(struct nl_sock *sock, const char *link, struct error *err)
{
    /* The ioctl answers for the socket's namespace, far more cheaply than a link dump. */
    struct ifreq request = { 0 };
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", link);
    if (ioctl(nl_socket_get_fd(sock), SIOCGIFINDEX, &request) < 0)
        return error_set(err, errno == ENODEV ? ERR_NOT_FOUND : ERR_INTERNAL, "find link %s: %m",
                         link);
    return request.ifr_ifindex;
}

int netlink_set_link_up(struct nl_sock *sock, const char *link, struct link_change change,
                        struct error *err)
{
    auto_object struct rtnl_link *request = allocated(rtnl_link_alloc());
    rtnl_link_set_name(request, link);
    rtnl_link_set_flags(request, IFF_UP);
    set_mac(request, change.mac);
    if (change.alias)
        rtnl_link_set_ifalias(request, change.alias);
    if (change.group)
        rtnl_link_set_group(request, *change.group);
    /* Without NLM_F_CREATE this changes the link of that name. */
    return netlink_check(rtnl_link_add(sock, request, 0), "set up link", link, err);
}

int netlink_await_carrier(struct nl_sock *sock, const char *link, struct error *err)
{
    /* Since Linux 6.8 the question itself does the pending work, so one round is enough. */
    for (int64_t deadline = deadline_in(CARRIER_TIMEOUT_MS);; clock_sleep_ms(1)) {
        auto_object struct rtnl_link *state = NULL;
        if (netlink_check(rtnl_link_get_kernel(sock, 0, link, &state), "read link", link, err) < 0)
            return -1;
        if (rtnl_link_get_flags(state) & IFF_RUNNING)
            return 0;
        if (deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_TIMEOUT, "link %s has no carrier", link);
    }
}

int netlink_each_link(struct nl_sock *sock, netlink_link_fn *visit, void *context,
                      struct error *err)
{
    struct nl_cache *links = NULL;
    if (netlink_check(rtnl_link_alloc_cache(sock, AF_UNSPEC, &links), "list", "links", err) < 0)
        return -1;

    for (struct nl_object *item = nl_cache_get_first(links); item; item = nl_cache_get_next(item)) {
        struct rtnl_link *link = (struct rtnl_link *)item;
        const char *alias = rtnl_link_get_ifalias(link);
        visit(rtnl_link_get_name(link), alias ? alias : "", context);
    }
    nl_cache_free(links);
    return 0;
}

int netlink_add_address(struct nl_sock *sock, const char *link, const char *address, int scope,
                        struct error *err)
{
    int index = netlink_link_index(sock, link, err);
    if (index < 0)
        return -1;

    auto_object struct rtnl_addr *request = allocated(rtnl_addr_alloc());
    auto_address struct nl_addr *local = address_new(address, AF_INET);
    rtnl_addr_set_ifindex(request, index);
    rtnl_addr_set_local(request, local);
    rtnl_addr_set_scope(request, scope);
    return netlink_check(rtnl_addr_add(sock, request, NLM_F_REPLACE), "add address", address, err);
}

int netlink_add_neighbour(struct nl_sock *sock, const char *link, const char *address,
                          const char *mac, struct error *err)
{
    int index = netlink_link_index(sock, link, err);
    if (index < 0)
        return -1;

    auto_object struct rtnl_neigh *request = allocated(rtnl_neigh_alloc());
    auto_address struct nl_addr *destination = address_new(address, AF_INET);
    auto_address struct nl_addr *hardware = address_new(mac, AF_LLC);
    rtnl_neigh_set_ifindex(request, index);
    rtnl_neigh_set_dst(request, destination);
    rtnl_neigh_set_lladdr(request, hardware);
    rtnl_neigh_set_state(request, NUD_PERMANENT);
    return netlink_check(rtnl_neigh_add(sock, request, NLM_F_CREATE | NLM_F_REPLACE),
                         "add neighbour", address, err);
}

int netlink_add_route(struct nl_sock *sock, uint32_t table, const char *destination,
                      const char *link, const char *gateway, struct error *err)
{
    int index = netlink_link_index(sock, link, err);
    if (index < 0)
        return -1;

    struct rtnl_nexthop *hop = allocated(rtnl_route_nh_alloc());
    rtnl_route_nh_set_ifindex(hop, index);
    if (gateway) {
        auto_address struct nl_addr *via = address_new(gateway, AF_INET);
        rtnl_route_nh_set_gateway(hop, via);
    }

    auto_object struct rtnl_route *request = allocated(rtnl_route_alloc());
    auto_address struct nl_addr *to = address_new(destination, AF_INET);
    rtnl_route_set_table(request, table);
    rtnl_route_set_dst(request, to);
    rtnl_route_add_nexthop(request, hop); /* takes it over */
    return netlink_check(rtnl_route_add(sock, request, NLM_F_REPLACE), "add a route to",
                         destination, err);
}

static struct rtnl_rule *rule_new(uint32_t mark, uint32_t table)
{
    struct rtnl_rule *rule = allocated(rtnl_rule_alloc());
    rtnl_rule_set_family(rule, AF_INET);
    rtnl_rule_set_prio(rule, RULE_PRIORITY);
    rtnl_rule_set_mark(rule, mark);
    rtnl_rule_set_table(rule, table);
    rtnl_rule_set_action(rule, FR_ACT_TO_TBL);
    return rule;
}

int netlink_add_rule(struct nl_sock *sock, uint32_t mark, uint32_t table, struct error *err)
{
    auto_object struct rtnl_rule *rule = rule_new(mark, table);
    int result = rtnl_rule_add(sock, rule, NLM_F_EXCL);
    return result == -NLE_EXIST ? 0 : netlink_check(result, "add", "a routing rule", err);
}

int netlink_delete_rule(struct nl_sock *sock, uint32_t mark, uint32_t table, struct error *err)
{
    auto_object struct rtnl_rule *rule = rule_new(mark, table);
    int result = rtnl_rule_delete(sock, rule, 0);
    return result == -NLE_OBJ_NOTFOUND ? 0 : netlink_check(result, "delete", "a routing rule", err);
}
