#include "net/slot.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>
#include <linux/rtnetlink.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/socket.h"
#include "base/text.h"
#include "net/netfilter.h"
#include "net/netlink.h"
#include "net/netns.h"
#include "net/plan.h"

/* Clear of the kernel's own tables, 253 to 255. */
#define TABLE_BASE 10000U
#define TAP_PATIENCE_MS 10000

struct link_name {
    char text[IFNAMSIZ];
};

static struct link_name link_of(unsigned slot)
{
    struct link_name name;
    snprintf(name.text, sizeof name.text, SLOT_LINK_PREFIX "%u", slot);
    return name;
}

/* A container's root has no capability in this namespace, yet expects port 80 and ping to work. */
static int tune_guest(int guest, struct error *err)
{
    auto_netns int way_back = netns_enter(guest, err);
    if (way_back < 0 || netns_disable_ipv6("default", err) < 0 ||
        netns_sysctl_set("ipv4/ip_unprivileged_port_start", "0", err) < 0)
        return -1;
    return netns_sysctl_set("ipv4/ping_group_range", "0 2147483647", err);
}

static int configure_guest(int guest, struct error *err)
{
    static const char link[] = NETWORK_GUEST_LINK;
    auto_free char *address = xasprintf("%s/%d", NETWORK_GUEST_ADDRESS, NETWORK_GUEST_PREFIX);
    auto_netlink struct nl_sock *sock = netlink_open(guest, err);
    if (!sock || netlink_set_link_up(sock, "lo", (struct link_change){ 0 }, err) < 0 ||
        netlink_set_link_up(sock, link, (struct link_change){ 0 }, err) < 0 ||
        netlink_add_address(sock, link, address, RT_SCOPE_UNIVERSE, err) < 0 ||
        netlink_add_neighbour(sock, link, NETWORK_GATEWAY_ADDRESS, NETWORK_GATEWAY_MAC, err) < 0)
        return -1;
    return netlink_add_route(sock, RT_TABLE_MAIN, "0.0.0.0/0", link, NETWORK_GATEWAY_ADDRESS, err);
}

static int add_veth(struct nl_sock *router, unsigned slot, int guest, struct error *err)
{
    struct link_name link = link_of(slot);
    struct veth_end outer = { .name = link.text };
    struct veth_end inner = { .name = NETWORK_GUEST_LINK, .mac = NETWORK_GUEST_MAC };
    if (tune_guest(guest, err) < 0 || netlink_add_veth(router, outer, inner, guest, err) < 0 ||
        netlink_set_link_up(router, link.text, (struct link_change){ 0 }, err) < 0 ||
        configure_guest(guest, err) < 0)
        return -1;
    return netlink_await_carrier(router, link.text, err);
}

/* The tap is the router's end itself, so a microVM's packets cross no bridge and no veth. */
static int add_tap(int router, unsigned slot, struct error *err)
{
    auto_fd int tap = slot_open_tap(router, slot, err);
    if (tap < 0)
        return -1;
    if (ioctl(tap, TUNSETPERSIST, 1) < 0)
        return error_system(err, "keep tap %s", link_of(slot).text);
    return 0;
}

int slot_attach(int router, unsigned slot, int guest, enum network_device device, struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open(router, err);
    if (!sock)
        return -1;
    if ((device == NETWORK_TAP ? add_tap(router, slot, err) : add_veth(sock, slot, guest, err)) < 0)
        return -1;

    struct link_name link = link_of(slot);
    struct link_change gateway = { .mac = NETWORK_GATEWAY_MAC };
    if (netlink_set_link_up(sock, link.text, gateway, err) < 0 ||
        netlink_add_neighbour(sock, link.text, NETWORK_GUEST_ADDRESS, NETWORK_GUEST_MAC, err) < 0 ||
        netlink_add_route(sock, TABLE_BASE + slot, NETWORK_GUEST_ADDRESS, link.text, NULL, err) < 0)
        return -1;
    return netlink_add_rule(sock, slot, TABLE_BASE + slot, err);
}

int slot_assign(int router, unsigned slot, const char *id, uint32_t group, struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open(router, err);
    if (!sock)
        return -1;
    return netlink_set_link_up(sock, link_of(slot).text,
                               (struct link_change){ .alias = id, .group = &group }, err);
}

/*
 * Replies to a flow left behind would reach the slot's next tenant. So the link is closed to new
 * flows first, and deleted last: while it exists, a restarted agent knows that work is left.
 */
int slot_detach(int router, unsigned slot, struct error *err)
{
    if (slot_assign(router, slot, NULL, GROUP_CLOSED, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    auto_netlink struct nl_sock *sock = netlink_open(router, err);
    if (!sock || netlink_delete_rule(sock, slot, TABLE_BASE + slot, err) < 0 ||
        netfilter_forget_flows(router, slot, err) < 0)
        return -1;
    return netlink_delete_link(sock, link_of(slot).text, err);
}

struct visitor {
    slot_fn *visit;
    void *context;
};

static void visit_if_slot(const char *link, const char *alias, void *context)
{
    const struct visitor *visitor = context;
    const char *number = text_after(link, SLOT_LINK_PREFIX);
    int64_t slot = 0;
    if (number && text_to_int(number, &slot) && slot >= SLOT_FIRST && slot <= SLOT_LAST)
        visitor->visit((unsigned)slot, alias, visitor->context);
}

int slot_each(int router, slot_fn *visit, void *context, struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open(router, err);
    if (!sock)
        return -1;
    return netlink_each_link(sock, visit_if_slot, &(struct visitor){ visit, context }, err);
}

/* A child that another thread has just forked holds what we have closed, until it gets a turn. */
static int attach_to_tap(int fd, struct ifreq *request)
{
    int64_t deadline = deadline_in(TAP_PATIENCE_MS);
    while (ioctl(fd, TUNSETIFF, request) < 0) {
        if (errno != EBUSY || deadline_left_ms(deadline) == 0)
            return -1;
        clock_sleep_ms(2);
    }
    return 0;
}

int slot_open_tap(int router, unsigned slot, struct error *err)
{
    auto_netns int way_back = netns_enter(router, err);
    if (way_back < 0)
        return -1;

    struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
    text_copy(request.ifr_name, sizeof request.ifr_name, link_of(slot).text);
    auto_fd int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0 || attach_to_tap(tap, &request) < 0)
        return error_system(err, "open tap %s through /dev/net/tun", request.ifr_name);
    return fd_take(&tap);
}

static int router_socket(int router, struct error *err)
{
    auto_netns int way_back = netns_enter(router, err);
    if (way_back < 0)
        return -1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 ? error_system(err, "open a socket to the guest") : fd;
}

int slot_dial(int router, unsigned slot, uint16_t port, struct error *err)
{
    auto_fd int fd = router_socket(router, err);
    if (fd < 0)
        return -1;
    socket_tune(fd);

    /* Bound to the link, the socket neither reaches nor hears any other guest. The mark picks the
     * route, whose source is the router's first address: the gateway's. */
    struct link_name link = link_of(slot);
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, link.text, strlen(link.text)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_MARK, &slot, sizeof slot) < 0)
        return error_system(err, "bind a socket to link %s", link.text);

    struct sockaddr_in guest = { .sin_family = AF_INET, .sin_port = htons(port) };
    inet_pton(AF_INET, NETWORK_GUEST_ADDRESS, &guest.sin_addr);
    if (connect(fd, (struct sockaddr *)&guest, sizeof guest) < 0 && errno != EINPROGRESS)
        return error_set(err, ERR_UNAVAILABLE, "connect to the guest: %m");
    return fd_take(&fd);
}
