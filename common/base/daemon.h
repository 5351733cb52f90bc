/* What every service does first and last. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Call before any thread starts. Sets up logging, ignores SIGPIPE, lifts the descriptor limit and
 * blocks SIGTERM, SIGINT and SIGHUP, which children must unblock. `*signals` gets a descriptor that
 * is readable while one of those is pending.
 */
int daemon_begin(const char *program, bool verbose, int *signals, struct error *err);
/* Blocks until a signal arrives, and returns its number. */
int daemon_next_signal(int signals);
/* For the services that must not have root's rights. */
int daemon_refuse_root(struct error *err);
/* main's exit status for a result of 0, SETTINGS_PRINTED or -1; prints the error. */
int daemon_exit_status(const char *program, int result, const struct error *err);
