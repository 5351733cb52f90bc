/*
 * The SDKs wait for a port with `ss` and for a URL with `curl`, which most images lack. So the node
 * knows those two commands, and looks for itself as well.
 */
#pragma once

#include "build/console.h"

struct probe {
    uint16_t port;   /* 0: the command is neither */
    char path[1024]; /* empty: a listener is enough */
    char status[4];
};

struct probe probe_of(const char *command);
/* Asks on a connection of its own to the console's sandbox. Blocks for a few seconds at most. */
bool probe_succeeds(const struct probe *probe, const struct console *console);
