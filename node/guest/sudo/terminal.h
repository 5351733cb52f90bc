/*
 * The command is the guest's child, so it cannot share the caller's controlling terminal. For job
 * control and /dev/tty it gets one of its own, which sudo joins to the caller's.
 */
#pragma once

#include <poll.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/error.h"

#define auto_bridge __attribute__((cleanup(bridge_close)))

struct bridge {
    int master, slave; /* -1 without a bridge, and then the functions below do nothing */
    struct termios saved;
    struct buffer typed;
};

/* Opens one only if stdin and stdout are a terminal and sudo is in its foreground. */
int bridge_open(struct bridge *bridge, struct error *err);
/* Shows the last output, and restores the caller's terminal. */
void bridge_close(struct bridge *bridge);

void bridge_copy_size(const struct bridge *bridge);
void bridge_prepare_poll(const struct bridge *bridge, struct pollfd fds[2]);
void bridge_relay(struct bridge *bridge, const struct pollfd fds[2]);
