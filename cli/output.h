/* Printing text that came from a server or a sandbox, which must not steer the terminal. */
#pragma once

#include "base/buffer.h"

/* Appends `text` with escapes for control characters and for bytes that are not UTF-8. */
void output_escape(struct buffer *out, const char *text);
/* One escaped line on stdout. */
void output_line(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* One escaped line on stderr, after "paddock: ". */
void output_notice(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
