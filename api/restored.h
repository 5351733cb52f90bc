/* `paddock-api restored`: readies a database that was loaded from a backup. */
#pragma once

#include "base/error.h"

/* Returns 0, SETTINGS_PRINTED or -1. */
int restored_run(int argc, char **argv, struct error *err);
