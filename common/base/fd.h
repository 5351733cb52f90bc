/* File descriptors. Ours are all close-on-exec. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

#define auto_fd __attribute__((cleanup(fd_release)))

/* Closes *fd unless it is -1, leaves -1 behind and keeps errno. */
void fd_release(int *fd);

/* Hands a descriptor over, leaving -1 behind. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

int fd_pipe(int ends[2], struct error *err);
int fd_set_nonblocking(int fd, bool nonblocking, struct error *err);
/* Lifts this process's soft limit on descriptors to the hard one. */
void fd_raise_limit(void);

/*
 * These block until the deadline (ERR_TIMEOUT), which a blocking descriptor may overrun. A peer
 * that has gone is ERR_CLOSED; programs ignore SIGPIPE.
 */
int fd_wait(int fd, short events, int64_t deadline, struct error *err);
/* At least one byte, or 0 at the end. */
ssize_t fd_read_some(int fd, void *data, size_t capacity, int64_t deadline, struct error *err);
int fd_read_all(int fd, void *data, size_t len, int64_t deadline, struct error *err);
int fd_write_all(int fd, const void *data, size_t len, int64_t deadline, struct error *err);
