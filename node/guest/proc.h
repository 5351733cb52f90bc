/* Small files of /proc, read without allocating, as memory may be short. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct proc_text {
    char text[8192];
};

/* Reads the start of the file. On failure the text is empty. */
bool proc_read(struct proc_text *out, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));
/* The number on the line that begins with `label`, or 0. */
uint64_t proc_value(const struct proc_text *file, const char *label);
