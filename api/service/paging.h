/* The `limit` and `next_token` arguments of lists. */
#pragma once

#include "core/field.h"
#include "store/page.h"

#define MAX_PAGE 100

struct page_args {
    struct maybe_int limit;
    const char *next_token;
};

/* Two rows of a field table, given where the struct page_args lies. */
/* clang-format off */
#define PAGE_FIELDS(at)                                                                            \
    { "limit", FIELD_INT, (at) + offsetof(struct page_args, limit),                                \
      "The most to return; 100 by default.", .min = 1, .max = MAX_PAGE },                          \
    { "next_token", FIELD_TEXT, (at) + offsetof(struct page_args, next_token),                     \
      "Where the last page said to go on.", .rest_name = "nextToken" }
/* clang-format on */

/* Asks for one row more than the limit, which shows whether another page follows. */
int page_begin(const struct page_args *args, struct page *page, struct error *err);
/* Takes that row off again, and returns whether it was there. */
bool page_trim(const struct page *page, size_t *count);
const char *page_token(struct arena *arena, struct position last);
