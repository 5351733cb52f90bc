/* Running a command in a sandbox as if it ran here: its input, output, signals and status. */
#pragma once

#include "client/envd.h"

/* As timeout(1) has them, out of the way of most commands' own. */
#define EXIT_TIMED_OUT 124
#define EXIT_NOT_RUN 125
#define EXIT_BY_SIGNAL 128

/* Output goes to the buffer if there is one, else to the sink, else to the descriptor. */
struct outlet {
    int fd;
    struct buffer *buffer;
    int (*sink)(void *context, const char *data, size_t len, struct error *err);
    void *context;
};

struct command {
    const struct envd *envd;
    const char *const *argv; /* ended by NULL */
    const char *cwd;         /* optional */
    struct setting_list env; /* KEY=VALUE */
    int64_t timeout_ms;      /* 0 is none; passing it is ERR_TIMEOUT */
    bool has_pty;            /* joined to the terminal on stdin, if there is one */
    int input;               /* -1 is none */
    struct outlet out, errors;
    const char *tag;  /* optional; lists of commands show it */
    bool is_detached; /* we leave as soon as it has started, with a status of 0 */
};

/*
 * Blocks until the command ends, passing our signals on to it. A command that we can no longer
 * serve is killed. The status is a shell's: EXIT_BY_SIGNAL plus the number, after a signal.
 */
int command_run(const struct command *command, int *exit_status, struct error *err);
/* The status for envd's End event. */
int command_exit_status(const json_t *end);
