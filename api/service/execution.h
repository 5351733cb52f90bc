/* One-shot execution: a program runs in a sandbox that is made for it and ends with it. */
#pragma once

#include "service/language.h"

struct execution_args {
    const char *language;
    const char *code;
    struct maybe_int timeout_s;
    struct bytes input;
    struct maybe_int runtime;
};

enum execution_status {
    EXECUTION_ERROR, /* it could not be run */
    EXECUTION_COMPLETED,
    EXECUTION_COMPILE_ERROR,
    EXECUTION_RUNTIME_ERROR,
    EXECUTION_TIMEOUT,
    EXECUTION_OUT_OF_MEMORY,
    EXECUTION_OUTPUT_LIMIT,
    EXECUTION_PROCESS_LIMIT,
};

struct execution {
    const char *id; /* its sandbox's */
    const char *language;
    enum execution_status status;
    const char *message;    /* what happened, unless it completed */
    struct bytes output[2]; /* by Guest__Stream; may not be UTF-8 */
    int exit_code;
    int64_t compile_ms, run_ms;
    int64_t peak_memory_kib; /* of its largest process; 0 if it is not known */
};

extern const struct field execution_fields[];
extern const struct action execution_action;

const char *execution_status_name(enum execution_status status);

/* Whether the caller may execute, and in which languages. */
int execution_prepare(struct call *call, struct language_table *out, struct error *err);
/*
 * Blocks until the sandbox has ended, which a hang-up only hastens. Whatever the code does is a
 * result; a failure means that it could not be run, or that nobody waits for it.
 */
int execution_run(struct call *call, const struct language_table *table,
                  const struct execution_args *args, struct execution *out, struct error *err);
