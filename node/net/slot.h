/*
 * One instance's link to the router, by slot number. `router` and `guest` are namespaces. Safe from
 * any thread. The link's alias holds the instance's id: that is how a restarted agent finds it.
 */
#pragma once

#include "net/network.h"

/* Makes the link, closed and unnamed. After a failure, detach. */
int slot_attach(int router, unsigned slot, int guest, enum network_device device,
                struct error *err);
int slot_assign(int router, unsigned slot, const char *id, uint32_t group, struct error *err);

/* Removes whatever there is of it, tracked connections included, so the slot can be used again. */
int slot_detach(int router, unsigned slot, struct error *err);

/* `id` is "" for a link that was never assigned. */
typedef void slot_fn(unsigned slot, const char *id, void *context);
int slot_each(int router, slot_fn *visit, void *context, struct error *err);

/* These return a descriptor, or -1. */
int slot_open_tap(int router, unsigned slot, struct error *err);
/* The socket is non-blocking, and may still be connecting. */
int slot_dial(int router, unsigned slot, uint16_t port, struct error *err);
