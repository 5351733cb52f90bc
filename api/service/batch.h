/* Several one-shot executions in one call. */
#pragma once

#include "service/execution.h"

struct batch_args {
    struct records executions; /* of struct execution_args */
};

extern const struct action batch_action;

/*
 * Runs a few at a time. *out has one result for each, in order; one that is malformed or could not
 * be run has EXECUTION_ERROR. Each has an audit row of its own, and counts against the rate limit.
 */
int batch_run(struct call *call, const struct batch_args *args, struct execution **out,
              struct error *err);
