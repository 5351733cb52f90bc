/* Paging by key, so that each row is shown once while others come and go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A row's place in order of creation. */
struct position {
    int64_t created_us;
    const char *id;
};

struct page {
    struct position after; /* a NULL id starts from the beginning */
    size_t limit;
    bool oldest_first;
};
