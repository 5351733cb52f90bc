/* Telling people and programs that the cluster is ready. */
#pragma once

#include "up/layout.h"

/* Writes the env files, which clients heed until `*lock` is closed, and prints what to do next. */
int announce_ready(const struct layout *layout, int port, const char *api_key, int *lock,
                   struct error *err);
/* Removes the env file. Fails, and leaves it, if it is not one of ours. */
int announce_withdraw(const struct layout *layout, struct error *err);
