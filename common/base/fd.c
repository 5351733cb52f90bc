#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void fd_release(int *fd)
{
    if (*fd < 0)
        return;
    int saved_errno = errno;
    close(fd_take(fd));
    errno = saved_errno;
}

int fd_pipe(int ends[2], struct error *err)
{
#ifdef __APPLE__
    bool made = pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
                fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
#else
    bool made = pipe2(ends, O_CLOEXEC) == 0;
#endif
    return made ? 0 : error_system(err, "make a pipe");
}

int fd_set_nonblocking(int fd, bool nonblocking, struct error *err)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK) < 0)
        return error_system(err, "set blocking mode");
    return 0;
}

void fd_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int fd_wait(int fd, short events, int64_t deadline, struct error *err)
{
    struct pollfd wanted = { .fd = fd, .events = events };
    for (;;) {
        int ready = poll(&wanted, 1, deadline_left_ms(deadline));
        if (ready > 0)
            return 0;
        if (ready == 0)
            return error_set(err, ERR_TIMEOUT, "timed out");
        if (errno != EINTR)
            return error_system(err, "poll");
    }
}

/* After a failed read or write: 0 once it is worth trying again. */
static int recover(int fd, short events, const char *verb, int64_t deadline, struct error *err)
{
    if (errno == EINTR)
        return 0;
    if (errno == EAGAIN)
        return fd_wait(fd, events, deadline, err);
    if (errno == EPIPE || errno == ECONNRESET || errno == ETIMEDOUT || errno == EHOSTUNREACH)
        return error_set(err, ERR_CLOSED, "%s: %s", verb, strerror(errno));
    return error_system(err, "%s", verb);
}

ssize_t fd_read_some(int fd, void *data, size_t capacity, int64_t deadline, struct error *err)
{
    for (;;) {
        ssize_t got = read(fd, data, capacity);
        if (got >= 0)
            return got;
        if (recover(fd, POLLIN, "read", deadline, err) < 0)
            return -1;
    }
}

int fd_read_all(int fd, void *data, size_t len, int64_t deadline, struct error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = fd_read_some(fd, (char *)data + done, len - done, deadline, err);
        if (got < 0)
            return -1;
        if (got == 0)
            return error_set(err, ERR_CLOSED, "the connection was closed");
        done += got;
    }
    return 0;
}

int fd_write_all(int fd, const void *data, size_t len, int64_t deadline, struct error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)data + done, len - done);
        if (wrote >= 0)
            done += wrote;
        else if (recover(fd, POLLOUT, "write", deadline, err) < 0)
            return -1;
    }
    return 0;
}
