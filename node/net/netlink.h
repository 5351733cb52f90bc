/*
 * Links, addresses and routes by name, over libnl. A socket acts on the namespace that it was
 * opened in, and belongs to one thread. Whatever is added may exist already, and whatever is
 * deleted may be gone. Addresses are text, with an optional "/prefix".
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct nl_sock;

/* `ns` is a namespace's descriptor, or NETLINK_HERE. Returns NULL on failure. */
#define NETLINK_HERE (-1)
struct nl_sock *netlink_open(int ns, struct error *err);
/* The same for another protocol than that of the functions here. */
struct nl_sock *netlink_open_protocol(int ns, int protocol, struct error *err);
void netlink_release(struct nl_sock **sock);
#define auto_netlink __attribute__((cleanup(netlink_release)))

/* Fails with "ACTION SUBJECT: why" if libnl's `result` is negative. */
int netlink_check(int result, const char *action, const char *subject, struct error *err);

struct veth_end {
    const char *name;
    const char *mac; /* NULL: a random one */
};

/* Fails if either name is taken. */
int netlink_add_veth(struct nl_sock *sock, struct veth_end here, struct veth_end peer, int peer_ns,
                     struct error *err);
int netlink_delete_link(struct nl_sock *sock, const char *link, struct error *err);

/* Returns -1 with ERR_NOT_FOUND if there is no such link. */
int netlink_link_index(struct nl_sock *sock, const char *link, struct error *err);

/* NULL leaves a field as it is. */
struct link_change {
    const char *mac;
    const char *alias;
    const uint32_t *group;
};

/* Applies `change`, then brings the link up. */
int netlink_set_link_up(struct nl_sock *sock, const char *link, struct link_change change,
                        struct error *err);

/* The end of a veth that came up first drops packets until the kernel has noticed its carrier. */
int netlink_await_carrier(struct nl_sock *sock, const char *link, struct error *err);

/* `alias` is "" for a link without one. */
typedef void netlink_link_fn(const char *link, const char *alias, void *context);
int netlink_each_link(struct nl_sock *sock, netlink_link_fn *visit, void *context,
                      struct error *err);

/* `scope` is an RT_SCOPE_ value. */
int netlink_add_address(struct nl_sock *sock, const char *link, const char *address, int scope,
                        struct error *err);

/* The entry is permanent: it needs no ARP, and does not count against the kernel-wide limit. */
int netlink_add_neighbour(struct nl_sock *sock, const char *link, const char *address,
                          const char *mac, struct error *err);

/* `gateway` may be NULL. */
int netlink_add_route(struct nl_sock *sock, uint32_t table, const char *destination,
                      const char *link, const char *gateway, struct error *err);

/* Routes the packets that carry `mark` by `table`. */
int netlink_add_rule(struct nl_sock *sock, uint32_t mark, uint32_t table, struct error *err);
int netlink_delete_rule(struct nl_sock *sock, uint32_t mark, uint32_t table, struct error *err);
