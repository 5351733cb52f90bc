/* Tracked connections and logged packets, over netlink. Safe from any thread. */
#pragma once

#include "net/netlink.h"

struct nl_msg;

/* Makes conntrack in namespace `ns` forget the flows that carry `mark`. */
int netfilter_forget_flows(int ns, uint32_t mark, struct error *err);

/* Returns NL_OK. */
typedef int netfilter_message_fn(struct nl_msg *message, void *context);

/* Shows conntrack's message about each of those flows. */
int netfilter_each_flow(int ns, uint32_t mark, netfilter_message_fn *visit, void *context,
                        struct error *err);

/* A non-blocking socket on which nl_recvmsgs_default visits what rules log to `group`, or NULL. */
struct nl_sock *netfilter_open_log(int ns, uint16_t group, netfilter_message_fn *visit,
                                   void *context, struct error *err);
