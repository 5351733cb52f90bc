/* A temporary folder that is the working folder of one test. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/file.h"

/* Both need an `err` in scope. */
#define assert_ok(call) cr_assert((call) >= 0, "%s", err.message)
#define assert_fails(failed, wanted_code, words)                                                   \
    do {                                                                                           \
        cr_assert(failed);                                                                         \
        cr_assert_eq(err.code, wanted_code, "code %d: %s", err.code, err.message);                 \
        cr_assert(strstr(err.message, words), "%s", err.message);                                  \
    } while (0)

void scratch_begin(void);
void scratch_end(void);

/* Makes the folders above it too. */
void scratch_write(const char *path, const char *text);
void scratch_expect(const char *path, const char *text);
