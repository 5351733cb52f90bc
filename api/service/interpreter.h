/*
 * The code interpreter: a server in the sandbox (ops/templates/code-interpreter-v1) that runs cells
 * in Jupyter kernels. The front has found and authorised the sandbox, and speaks the protocol.
 */
#pragma once

#include "service/link.h"

#define INTERPRETER_PORT 49999

struct cell_args {
    struct bytes code;
    const char *context_id, *language;
    struct pairs env;
};

struct context_args {
    const char *context_id;
    const char *language, *cwd;
};

extern const struct action cell_run_action, context_create_action, context_list_action;
extern const struct action context_restart_action, context_delete_action;

int cell_check(const struct cell_args *args, struct error *err);

/* Audits the call and connects to the server, which it first starts if need be. */
int interpreter_connect(struct call *call, struct sandbox *sandbox, const char *subject,
                        struct link *out, struct error *err);
/* After the server has broken off: why it died. NULL if it has not, or the sandbox is not running.
 */
const char *interpreter_cause_of_death(struct call *call, struct sandbox *sandbox);
