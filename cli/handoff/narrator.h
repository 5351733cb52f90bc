/* From an agent's output, which is untrusted, to lines for a person. */
#pragma once

#include "handoff/agent.h"

struct audience {
    void (*print)(void *context, const char *line);
    void *context;
};

/* Set the first fields and zero the rest. Release `pending` at the end. */
struct narrator {
    const struct agent *agent;
    const struct audience *audience;
    struct buffer pending;
};

/* Takes the next part of the output, as the sink of a command. `context` is the narrator. */
int narrator_read(void *context, const char *data, size_t len, struct error *err);
