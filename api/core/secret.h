/* Secrets that we give out, and the hashes by which we know them again. All live in the arena. */
#pragma once

#include "base/arena.h"

#define DIGEST_LEN 32

/* The prefix, and that many random hex digits. */
char *secret_new(struct arena *arena, const char *prefix, size_t digits);
/* SHA-256. */
struct bytes digest_of(struct arena *arena, const char *text);
