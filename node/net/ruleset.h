/* The text of the node's nftables rules. Each function only appends to `out`. Only a sandbox
 * with lists has rules of its own; the others come and go without a reload. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "policy/egress.h"

/* Replaces the router's tables. Apply it together with ruleset_host_addresses. */
void ruleset_router(struct buffer *out, const struct address_policy *policy);

/* Replaces the addresses that a slot may reach while its group says that they count. */
void ruleset_slot(struct buffer *out, unsigned slot, const struct egress_rules *rules);

/* Replaces the router's list of the host's addresses, given in host byte order. */
void ruleset_host_addresses(struct buffer *out, const uint32_t *addresses, size_t count);

struct uplink_rules {
    const char *table;
    const char *link;
    const char *router_address;
    /* The indexes of the links that forwarded before Paddock came, comma-separated. NULL if the
     * host is a router anyway. */
    const char *forwarding_links;
};

/* Replaces the node's one table on the host. */
void ruleset_uplink(struct buffer *out, const struct address_policy *policy,
                    const struct uplink_rules *uplink);

/* Deletes an inet table, whether or not it exists. */
void ruleset_delete(struct buffer *out, const char *table);
