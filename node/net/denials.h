/* The thread that hears what the router and paddock-egress deny, and passes on what is news. */
#pragma once

#include "net/network.h"
#include "net/owners.h"

#define DENIALS_FILE "denials" /* a FIFO */

struct denials_config {
    const char *dir;
    int router;
    struct owners *owners;
    network_denial_fn *report;
    void *context;
};

struct denials *denials_start(const struct denials_config *config, struct error *err);
/* Accepts NULL. */
void denials_stop(struct denials *denials);
