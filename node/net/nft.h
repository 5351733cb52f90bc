/* Runs nftables commands in the calling thread's namespace, through libnftables. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The commands are one transaction: all take effect, or none. */
int nft_apply(const char *commands, struct error *err);

/* Returns the array of objects that a `list` command prints, without set elements, or NULL. The
 * caller owns the reference. */
json_t *nft_list(const char *command, struct error *err);
