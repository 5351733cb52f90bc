#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_ENDPOINTS 4

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t len;
};

static int resolve_local(const char *path, struct endpoint *out, struct error *err)
{
    *out = (struct endpoint){ .local.sun_family = AF_UNIX, .len = sizeof out->local };
    if (!text_copy(out->local.sun_path, sizeof out->local.sun_path, path))
        return error_set(err, ERR_INVALID, "%s is too long for a socket's path", path);
    if (path[0] == '@') {
        out->local.sun_path[0] = '\0';
        out->len = offsetof(struct sockaddr_un, sun_path) + strlen(path);
    }
    return 1;
}

int socket_address_split(const char *address, char **host, const char **port, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t number;
    if (!colon || strchr(address, '/') || colon[1] == '-' || !text_to_int(colon + 1, &number) ||
        number > UINT16_MAX)
        return error_set(err, ERR_INVALID, "'%s' is neither host:port nor unix:PATH", address);
    size_t brackets = address[0] == '[' && colon[-1] == ']';
    *host = xmemdup(address + brackets, colon - address - 2 * brackets);
    *port = colon + 1;
    return 0;
}

/* Returns how many endpoints it found. */
static int resolve(const char *address, struct endpoint out[MAX_ENDPOINTS], struct error *err)
{
    const char *path = text_after(address, "unix:");
    if (path)
        return resolve_local(path, out, err);

    auto_free char *host = NULL;
    const char *port;
    if (socket_address_split(address, &host, &port, err) < 0)
        return -1;

    struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE }, *found;
    int status = getaddrinfo(*host ? host : NULL, port, &hints, &found);
    if (status != 0)
        return error_set(err, ERR_UNAVAILABLE, "resolve %s: %s", host, gai_strerror(status));

    int count = 0;
    for (struct addrinfo *at = found; at && count < MAX_ENDPOINTS; at = at->ai_next, count++) {
        out[count].len = at->ai_addrlen;
        memcpy(&out[count].storage, at->ai_addr, at->ai_addrlen);
    }
    freeaddrinfo(found);
    return count;
}

static int open_socket(const struct endpoint *endpoint)
{
#ifdef __APPLE__
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM, 0);
    if (fd >= 0 && (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0))
        fd_release(&fd);
    return fd;
#else
    return socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
#endif
}

int socket_listen(const char *address, int *out, struct error *err)
{
    struct endpoint endpoints[MAX_ENDPOINTS] = { 0 };
    if (resolve(address, endpoints, err) < 0)
        return -1;
    const char *path = endpoints->local.sun_path;
    struct stat old;
    if (endpoints->any.sa_family == AF_UNIX && lstat(path, &old) == 0 && S_ISSOCK(old.st_mode))
        unlink(path);

    auto_fd int fd = open_socket(endpoints);
    if (fd < 0)
        return error_system(err, "listen on %s", address);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, &endpoints->any, endpoints->len) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(err, errno == EADDRINUSE ? ERR_EXISTS : ERR_INTERNAL, "listen on %s: %s",
                         address, strerror(errno));
    *out = fd_take(&fd);
    return 0;
}

/* Returns 0 or an errno value. */
static int connect_by(int fd, const struct endpoint *endpoint, int64_t deadline)
{
    while (connect(fd, &endpoint->any, endpoint->len) < 0) {
        /* A Unix listener with a full queue cannot be polled for. */
        if (errno == EAGAIN && deadline_left_ms(deadline) != 0) {
            clock_sleep_ms(2);
            continue;
        }
        if (errno != EINPROGRESS)
            return errno;
        int outcome = ETIMEDOUT;
        if (fd_wait(fd, POLLOUT, deadline, &(struct error){ 0 }) == 0)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &outcome, &(socklen_t){ sizeof outcome });
        return outcome;
    }
    return 0;
}

int socket_dial(const char *address, int64_t deadline, int *out, struct error *err)
{
    struct endpoint endpoints[MAX_ENDPOINTS] = { 0 };
    int count = resolve(address, endpoints, err), failure = 0;
    if (count < 0)
        return -1;

    for (int i = 0; i < count; i++) {
        auto_fd int fd = open_socket(&endpoints[i]);
        failure = fd < 0 ? errno : connect_by(fd, &endpoints[i], deadline);
        if (failure)
            continue;
        socket_tune(fd);
        *out = fd_take(&fd);
        return 0;
    }
    return error_set(err, ERR_UNAVAILABLE, "connect to %s: %s", address, strerror(failure));
}
