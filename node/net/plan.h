/* The names and numbers that links and rules must agree on. Guests see none of them. */
#pragma once

#include <stdint.h>

/* A slot numbers one instance's link. It is also its packet mark and its conntrack zone. */
#define SLOT_FIRST 1U
#define SLOT_LAST 4094U
#define SLOT_LINK_PREFIX "sb"

/* paddock-egress sees slot N as this address plus N: 169.254.16.0/20. */
#define SLOT_ADDRESS_BASE UINT32_C(0xa9fe1000)

/* A link's device group. A new link is in group 0, so it starts closed. */
#define GROUP_CLOSED 0U
#define GROUP_INTERNET 1U
#define GROUP_BY_ADDRESS 2U /* the slot's own chain decides */
#define GROUP_BY_NAME 3U    /* the same, and paddock-egress gets the web traffic that is left */

#define PROXY_PORT 3128 /* on the resolver's address */
#define DENIAL_LOG_GROUP 1

/* Each node takes a /31 out of 169.254.64.0/20. */
#define UPLINK_ADDRESS_BASE UINT32_C(0xa9fe4000)
#define UPLINK_PAIRS 2048U
#define UPLINK_HOST_PREFIX "pdk"
#define UPLINK_ROUTER_LINK "uplink"
#define UPLINK_TABLE_PREFIX "paddock_"

/* Every flow also takes an entry in the host's conntrack table, which all tenants share. */
#define FLOWS_PER_SANDBOX 8192
