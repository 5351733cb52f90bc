/* The thread that hears what the router and paddock-egress deny, and passes on what is news. */
#pragma once

#include "net/network.h"

#define DENIALS_FILE "denials" /* a FIFO */

struct denials_config {
    const char *dir;
    int router;
    /* Returns the id of the slot's instance for the caller to free, or NULL. */
    char *(*owner_of)(struct network *net, unsigned slot);
    struct network *net;
    network_denial_fn *report;
    void *context;
};

struct denials *denials_start(const struct denials_config *config, struct error *err);
/* Accepts NULL. */
void denials_stop(struct denials *denials);
