/* Files and values as people, their editors and their shells leave them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The same bytes, less a byte-order mark. */
struct bytes written_unmarked(struct bytes text);
/* Whether it starts with UTF-16's mark, as what PowerShell's `>` writes does. */
bool written_is_utf16(struct bytes text);
/* Appends the text without a byte-order mark, and with LF for CRLF. */
void written_append(struct buffer *out, struct bytes text);
/* file_read by way of written_append. ERR_INVALID for a file that is binary or UTF-16. Blocks. */
int written_file_read(const char *path, size_t max_len, struct buffer *out, struct error *err);
/* written_file_read of certificates or a key, which must be PEM. */
int written_pem_read(const char *path, struct buffer *out, struct error *err);

/* Cuts off, in place, a byte-order mark, white space and one pair of quotes around the whole. */
char *written_value(char *text);
/*
 * A number of `unit_bytes`, rounded up, from that number or from a size such as 512M, 8Gi or
 * "1.5 GB". As for Docker, each of these counts in powers of 1024.
 */
int written_size(const char *text, int64_t unit_bytes, int64_t *out, struct error *err);

struct quantity {
    double amount;
    char unit[16]; /* the letters after it, if any */
};

/* Reads the likes of "90", "1.5h" or "8 GiB", and steps past it and the white space around it. */
bool written_quantity(const char **at, struct quantity *out);
