/* The terminal on stdin, as the other end of a PTY in a sandbox. */
#pragma once

#include <termios.h>

#include "client/json.h"

#define auto_terminal __attribute__((cleanup(terminal_restore)))

/* Zeroed, there is nothing to restore. */
struct terminal {
    bool is_raw;
    struct termios before;
};

/* Passes every key through, Ctrl-C included. Does nothing if stdin is no terminal. */
void terminal_make_raw(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);
/* envd's Pty message for the present size, or for 80 by 24 if there is none. */
json_t *terminal_describe(void);
