/* A sandbox's log, which outlives it. */
#pragma once

#include "service/sandbox.h"
#include "store/events.h"

#define MAX_LOG_LINES 1000

enum logs_direction {
    LOGS_FORWARD,
    LOGS_BACKWARD
};

struct logs_args {
    const char *sandbox_id;
    struct maybe_int start_ms;
    struct maybe_int limit;
    struct maybe_int direction;
};

extern const struct action sandbox_logs_action;

int sandbox_logs(struct call *call, const struct logs_args *args, struct sandbox_event **out,
                 size_t *count, struct error *err);
