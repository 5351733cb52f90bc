/* The file that a service writes to. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Opens it for appending. `*start` is where the coming run's lines will begin. */
int service_log_open(const char *path, int *fd, off_t *start, struct error *err);
/* Once it is large, moves its contents to `<path>.1`. Writers go on undisturbed. */
void service_log_trim(const char *path);
/* Appends the line from `start` on that best explains a failure, if there is any. */
void service_log_cause(const char *path, off_t start, struct buffer *out);
