/* Signals as bytes on a descriptor, for loops that poll. One user at a time. */
#pragma once

#include "base/error.h"

/*
 * Catches SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGWINCH, but for those that are ignored. `*fd` is
 * readable while one is waiting, and stays ours.
 */
int signals_catch(int *fd, struct error *err);
/* The next signal's number, or 0. Does not block. */
int signals_next(void);
/* Gives the signals their old meaning back. */
void signals_release(void);
