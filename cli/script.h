/* The scripts of ops/. Installed or in the build folder, it lies beside the programs' folder. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The path of ops/NAME, or NULL where there is none, as with only the client installed. */
const char *script_find(struct arena *arena, const char *name);
/* Runs it to its end. All that it prints is progress, and goes to stderr. */
int script_run(const char *const *argv, struct error *err);
