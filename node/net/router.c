#include "net/router.h"

#include <linux/rtnetlink.h>

#include "base/fd.h"
#include "base/memory.h"
#include "net/netlink.h"
#include "net/netns.h"
#include "net/network.h"

/* A new namespace copies its IPv4 settings from the host, so each one that matters is named. */
static const struct {
    const char *key, *value;
} settings[] = {
    { "ipv4/ip_forward", "1" },
    /* Resets and ICMP errors find their way back by the mark of the packet that caused them. */
    { "ipv4/fwmark_reflect", "1" },
    /* That limit is per address, and all guests have the same one. */
    { "ipv4/icmp_ratemask", "0" },
    /* The rules check sources; the main table has no route to any guest. */
    { "ipv4/conf/all/rp_filter", "0" },
    { "ipv4/conf/default/rp_filter", "0" },
    /* The gateway's address is on lo, and answers on every link. */
    { "ipv4/conf/all/arp_ignore", "0" },
    { "ipv4/conf/default/arp_ignore", "0" },
    { "ipv4/conf/all/arp_filter", "0" },
    { "ipv4/conf/default/arp_filter", "0" },
    { "ipv4/conf/all/accept_source_route", "0" },
    { "ipv4/conf/all/accept_redirects", "0" },
    { "ipv4/conf/all/send_redirects", "0" },
    { "ipv4/conf/default/send_redirects", "0" },
    /* All of the agent's connections to guests share one range of ports. */
    { "ipv4/ip_local_port_range", "1024 65535" },
    { "ipv4/tcp_tw_reuse", "1" },
};

static int configure(int router, struct error *err)
{
    auto_netns int way_back = netns_enter(router, err);
    if (way_back < 0 || netns_disable_ipv6("all", err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (netns_sysctl_set(settings[i].key, settings[i].value, err) < 0)
            return -1;

    /* The first address is the source of whatever the router sends to a guest. */
    auto_netlink struct nl_sock *sock = netlink_open(NETLINK_HERE, err);
    if (!sock || netlink_set_link_up(sock, "lo", (struct link_change){ 0 }, err) < 0 ||
        netlink_add_address(sock, "lo", NETWORK_GATEWAY_ADDRESS, RT_SCOPE_UNIVERSE, err) < 0)
        return -1;
    return netlink_add_address(sock, "lo", NETWORK_RESOLVER_ADDRESS, RT_SCOPE_UNIVERSE, err);
}

int router_open(const char *path, struct error *err)
{
    auto_fd int router = netns_open(path, err);
    if (router < 0 && err->code == ERR_NOT_FOUND)
        router = netns_create(path, err);
    if (router < 0 || configure(router, err) < 0)
        return -1;
    return fd_take(&router);
}
