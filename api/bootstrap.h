/* `paddock-api bootstrap`: the schema, a tenant with its first key, and perhaps a node. */
#pragma once

#include "base/error.h"

/* Safe to repeat. Returns as settings_parse does. */
int bootstrap_run(int argc, char **argv, struct error *err);
