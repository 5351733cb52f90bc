/* Apart from socket.c, so that a static program can use it without linking the resolver. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/socket.h"

#ifdef __APPLE__
#define TCP_KEEPIDLE TCP_KEEPALIVE
#endif

/* TCP grows its buffers by itself. A Unix socket's would not hold one frame of a file. */
#define UNIX_SEND_BYTES (512 * 1024)

void socket_tune(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {
        { IPPROTO_TCP, TCP_NODELAY, 1 },   { SOL_SOCKET, SO_KEEPALIVE, 1 },
        { IPPROTO_TCP, TCP_KEEPIDLE, 15 }, { IPPROTO_TCP, TCP_KEEPINTVL, 5 },
        { IPPROTO_TCP, TCP_KEEPCNT, 3 },
    };

    struct sockaddr own = { 0 };
    getsockname(fd, &own, &(socklen_t){ sizeof own });
    if (own.sa_family == AF_UNIX) {
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ UNIX_SEND_BYTES }, sizeof(int));
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}
