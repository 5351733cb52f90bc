/* The thread that restarts paddock-egress when it ends, and refreshes the uplink. */
#pragma once

#include "net/network.h"
#include "net/uplink.h"

struct keeper;

/* Returns once paddock-egress runs. Borrows its arguments, and is the uplink's only user. */
struct keeper *keeper_start(const struct network_config *config, int router, struct uplink *uplink,
                            struct error *err);

/* Leaves paddock-egress running. Accepts NULL. */
void keeper_stop(struct keeper *keeper);
