/* A sandbox's use of CPU, memory and disk over time, as its node has sampled it. */
#pragma once

#include "service/sandbox.h"
#include "stream.pb-c.h"

struct metrics_args {
    const char *sandbox_id;
    struct maybe_int start_s, end_s;
};

struct metrics {
    struct sandbox sandbox;
    const Stream__Sample **samples; /* oldest first, in the call's arena */
    size_t count;
};

extern const struct action sandbox_metrics_action;

/* Neither wakes the sandbox nor counts as activity. */
int sandbox_metrics(struct call *call, const struct metrics_args *args, struct metrics *out,
                    struct error *err);
