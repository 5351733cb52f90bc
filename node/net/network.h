/*
 * The node's network: a router in a namespace of its own, with one link per instance and one uplink
 * to the host. docs/node.md has the picture.
 *
 * All state lives in the kernel and under `dir`, so it outlives the agent. Every call blocks
 * briefly and needs root. All but open, close and purge are safe from any thread, provided that
 * calls for one instance id do not overlap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "policy/egress.h"

/* What every guest sees. Snapshots depend on these values, so they never change. */
#define NETWORK_GUEST_LINK "eth0"
#define NETWORK_GUEST_ADDRESS "169.254.0.2"
#define NETWORK_GUEST_PREFIX 30
#define NETWORK_GUEST_MAC "02:70:64:6b:00:02"
#define NETWORK_GATEWAY_ADDRESS "169.254.0.1"
#define NETWORK_GATEWAY_MAC "02:70:64:6b:00:01"
#define NETWORK_RESOLVER_ADDRESS "169.254.0.53" /* for the guest's resolv.conf */

/* Lists are comma-separated; NULL and "" are empty. */
struct network_config {
    const char *dir;            /* absolute, private to this node's network; made if missing */
    const char *egress_program; /* path of paddock-egress */
    const char *allow;          /* --egress-allow: private ranges that sandboxes may reach */
    const char *deny;           /* --egress-deny: further ranges to close; beats `allow` */
    const char *resolvers;      /* --dns: ADDRESS[:PORT]; empty follows /etc/resolv.conf */
    /* May be NULL. Gets each new paddock-egress, on any thread; `context` outlives the network. */
    int (*on_egress_start)(void *context, pid_t pid, struct error *err);
    void *context;
};

enum network_device {
    NETWORK_VETH, /* NETWORK_GUEST_LINK is in the namespace: up, addressed and routed */
    NETWORK_TAP,  /* the namespace is empty; the guest's link comes from network_open_tap */
};

struct network;

/*
 * Makes the node's network, or adopts the one that an earlier agent left, instances included.
 * Starts one thread, which keeps paddock-egress running and the host's table in place.
 */
int network_open(const struct network_config *config, struct network **out, struct error *err);

/* Frees memory only: sandboxes stay connected. Accepts NULL. */
void network_close(struct network *net);

/* Removes every namespace, link, table and process of the closed network in `dir`, if any. */
int network_purge(const char *dir, struct error *err);

/*
 * Makes the namespace and link of instance `id` ([A-Za-z0-9_-], at most 63 characters), replacing
 * any that it has. A failure leaves nothing behind.
 */
int network_create(struct network *net, const char *id, enum network_device device,
                   const struct egress_policy *policy, struct error *err);

/* After a restart: succeeds if the instance's namespace and link are whole, else ERR_NOT_FOUND. */
int network_adopt(struct network *net, const char *id, struct error *err);

/* Succeeds when already gone, and removes what a crash left half made. */
int network_destroy(struct network *net, const char *id, struct error *err);

/*
 * In force on return, open connections included. If a valid policy cannot be set, the instance is
 * left with no egress at all. Setting the one that it has disturbs nothing.
 */
int network_set_egress(struct network *net, const char *id, const struct egress_policy *policy,
                       struct error *err);

/* `message` is printable ASCII. Repeats are left out, and each instance's rate is bounded. */
typedef void network_denial_fn(void *context, const char *id, const char *message);

/* Calls `report` on a thread of its own, until unwatch or close. Neither call is thread-safe. */
int network_watch_denials(struct network *net, network_denial_fn *report, void *context,
                          struct error *err);
/* Accepts NULL. */
void network_unwatch_denials(struct network *net);

/* The file to give to setns(2) or to name in an OCI bundle. The caller frees it. */
char *network_namespace_path(const struct network *net, const char *id);

/*
 * Opens the link of a NETWORK_TAP instance, for QEMU's `-netdev tap,fd=N`: frames carry a vnet
 * header. One descriptor can be open at a time, and the caller closes it. The guest itself sets
 * the address, prefix and gateway above, on a device that has NETWORK_GUEST_MAC.
 */
int network_open_tap(struct network *net, const char *id, int *out_fd, struct error *err);

/*
 * One attempt at a TCP connection to the guest, which sees it come from NETWORK_GATEWAY_ADDRESS.
 * The socket blocks and has TCP_NODELAY. A refusal or a timeout is ERR_UNAVAILABLE. While a guest
 * starts, its SYN may be lost: retry with a short timeout rather than wait with a long one.
 * A timeout of 0 returns at once a non-blocking socket that may still be connecting.
 */
int network_connect(struct network *net, const char *id, uint16_t port, int timeout_ms, int *out_fd,
                    struct error *err);

/* For `doctor`. Both strings are empty when nothing is in the way. */
struct network_firewall_report {
    char problem[256];
    char remedy[512];
};

/* Looks for a host firewall that drops the sandboxes' traffic. Changes nothing. */
int network_check_firewall(struct network_firewall_report *out, struct error *err);
