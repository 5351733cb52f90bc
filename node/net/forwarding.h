/*
 * IPv4 forwarding on a host that had it off. It is switched on link by link: writing ip_forward
 * would reset other settings, and left alone it shows when someone else makes the host a router.
 * What the links had before is recorded under /run, once for all nodes in the namespace.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Returns a descriptor that keeps other nodes out until closed, or -1. Hold it for the rest. */
int forwarding_lock(struct error *err);

/*
 * Makes the record if there is none. `*borrowed` is false if the host forwards anyway; otherwise
 * `indexes` gets those of the links that forwarded before, comma-separated.
 */
int forwarding_survey(int lock, bool *borrowed, struct buffer *indexes, struct error *err);

/* Switches it on for present and future links. Survey first, and install the guard. */
int forwarding_borrow(struct error *err);

/* Puts back what the record says, and removes that. For the last node to leave. */
int forwarding_restore(int lock, struct error *err);
