/* A slot's open connections, as conntrack in the router knows them. Safe from any thread. */
#pragma once

#include "policy/egress.h"

/*
 * The router resets a forbidden connection at its next packet, but a guest that only waits would
 * never send one. This makes the guest send one for each TCP connection that `rules` forbid.
 */
int flows_reset_forbidden(int router, unsigned slot, const struct egress_rules *rules,
                          struct error *err);
