/*
 * All that a node has in the host's namespace: one link and one nftables table, both named after
 * the node's folder. Call from a thread in that namespace, and from one thread at a time.
 */
#pragma once

#include "policy/address.h"

struct uplink;

/*
 * Connects the namespace `router` to the host, or adopts its link. Borrows it and `policy` for its
 * life. The router's rules are replaced, in one transaction with the commands in `slot_rules`.
 */
struct uplink *uplink_open(const char *dir, int router, const struct address_policy *policy,
                           const char *slot_rules, struct error *err);
void uplink_close(struct uplink *uplink);

/* Catches up with the host: its addresses, its forwarding, a firewall reload that took our table.
 */
int uplink_refresh(struct uplink *uplink, struct error *err);

/* Succeeds when already gone. The last node's purge also restores the host's forwarding. */
int uplink_purge(const char *dir, struct error *err);
