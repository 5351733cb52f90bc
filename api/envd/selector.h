/* How the calls of process.Process name a process. */
#pragma once

#include "service/command.h"

/* Comes first in a call's arguments, so that one table serves them all. */
struct selector {
    struct maybe_int pid;
    const char *tag;
};

extern const struct field selector_fields[];

#define SELECTOR_FIELD                                                                             \
    {                                                                                              \
        "process", FIELD_OBJECT, .members = selector_fields                                        \
    }

int selector_resolve(const struct selector *selector, struct job_ref *out, struct error *err);
