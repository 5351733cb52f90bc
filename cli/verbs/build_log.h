/* Following a template's build to its end. Blocks. */
#pragma once

#include "client/client.h"
#include "client/json.h"

/*
 * Prints the log of the build whose path is `build`, and cancels it on Ctrl-C. If the build itself
 * fails, the result is 0, and `*failure`, which starts as NULL, is a reference to the API's reason.
 */
int build_log_follow(struct client *client, const char *build, json_t **failure, struct error *err);
