/* /metrics and /healthz over plain HTTP, for a service that has no server of its own. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define auto_endpoint __attribute__((cleanup(endpoint_release)))

/* A row of a settings table. */
#define METRICS_LISTEN_SETTING(offset)                                                             \
    {                                                                                              \
        "metrics-listen", SETTING_TEXT, (offset), NULL,                                            \
            "Where to serve /metrics and /healthz, to anybody and without TLS; unset, nowhere",    \
            "HOST:PORT"                                                                            \
    }

/* Both are called on the endpoint's threads, for several requests at once. */
struct endpoint_source {
    void (*expose)(void *context, struct buffer *out);
    /* Fails only if a restart would help. */
    int (*check_health)(void *context, struct error *err);
    void *context;
};

struct endpoint;

/* Leaves *out alone if `address` is NULL or empty. */
int endpoint_start(const char *address, struct endpoint_source source, struct endpoint **out,
                   struct error *err);
/* Waits for the requests under way, and leaves NULL behind. */
void endpoint_release(struct endpoint **endpoint);
