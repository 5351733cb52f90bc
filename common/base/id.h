/* Random bytes, ids and secrets, from the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ID_LEN 20

/* [a-z][a-z0-9]{19}: about 100 random bits, and fit for a host name or a file name. */
struct id {
    char text[ID_LEN + 1];
};

void random_fill(void *data, size_t len);
struct id id_new(void);
/* Whether `text` is 1 to 63 of [a-z0-9], and so safe in a path. */
bool id_is_valid(const char *text);
/* Writes `digits` random hex digits and a NUL. */
void random_hex(char *out, size_t digits);
/* Takes the same time wherever the two differ. */
bool secret_equal(const void *a, size_t a_len, const void *b, size_t b_len);
