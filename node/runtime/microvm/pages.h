/* The memory of a stopped machine. QEMU maps a base file privately, so the pages that the machine
 * changed are those of the mapping that no longer belong to the file. Blocks. */
#pragma once

#include <sys/types.h>

#include "runtime/runtime.h"

#define auto_pages __attribute__((cleanup(pages_close)))
#define PAGES_CLOSED                                                                               \
    {                                                                                              \
        .map = -1, .memory = -1                                                                    \
    }

struct pages {
    int map;    /* /proc/PID/pagemap */
    int memory; /* /proc/PID/mem */
    uint64_t address;
    uint64_t size;
    struct patience patience;
};

/* `pages` is PAGES_CLOSED. `base` is the path of the mapped file. */
int pages_open(struct pages *pages, const struct machine *machine, const char *base,
               struct patience patience, struct error *err);
void pages_close(struct pages *pages);

/* Writes the changed pages to a new file, for pages_restore over the same base. */
int pages_save(const struct pages *pages, const char *path, struct error *err);
int pages_restore(const struct pages *pages, const char *path, struct error *err);

/* A new base of `size` bytes that takes no room. */
int pages_make_zeros(const char *path, uint64_t size, struct error *err);
/* For a machine on such a base: writes its memory to a new, sparse one. */
int pages_make_base(const struct pages *pages, const char *path, struct error *err);
