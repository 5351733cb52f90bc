/* Making a sandbox. */
#pragma once

#include "service/egress.h"
#include "service/lifecycle.h"
#include "store/templates.h"

struct network_args {
    struct egress_args egress;
    struct maybe_bool allow_public_traffic;
    struct maybe_bool expose_localhost_ports;
    const char *mask_request_host;
    struct texts https_ports;
};

struct create_args {
    const char *template_ref;
    const char *name;
    const char *type;
    const char *region;
    struct maybe_int runtime;
    struct maybe_int cpu_count, memory_mib;
    struct maybe_int gpu_count, vram_gb;
    struct pairs metadata;
    struct pairs env;
    struct timer_args timers;
    struct network_args network;
    /* E2B's words for timers.on_timeout. */
    struct maybe_bool auto_pause, auto_pause_memory;
    struct maybe_bool secure;

    /* Set by the front. */
    bool lasting; /* unless told otherwise it runs an hour, then pauses, and traffic wakes it */
    const Control__Egress *egress;      /* in place of `network`'s and of the tenant's default */
    const Control__Resources *own_size; /* what `type` means unless an operator has defined it */
    const char *usual_type;             /* in place of the template's, unless that is a snapshot */
    const struct template_record *source; /* `template_ref`, though the key may not see it */
    const char *idempotency_key;
    struct bytes request; /* what a repeat under that key must equal */
};

#define LASTING_TIMEOUT_S 3600

extern const struct action sandbox_create_action;

/* Blocks until the sandbox takes commands. A repeat under one idempotency key gets the same one. */
int sandbox_create(struct call *call, struct create_args *args, struct sandbox *out,
                   struct error *err);
