#include "tls/gateway.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/id.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/thread.h"
#include "tls/bridge.h"

/* Short, since TCP tries ever more rarely, and the next attempt starts afresh. */
#define DIAL_MS 3000
#define GREETING_MS 3000
#define REST_MS 100 /* after a failure that may last, such as a lack of descriptors */
/* After each failed dial, or a region whose nodes are all down would keep its scheduler busy. */
#define REST_STEP_MS 25
#define LONGEST_REST_MS 1000

#define LOCAL_PREFIX "unix:@"

struct tls_gateway {
    struct tls_bridges *bridges;
    char *local_address;
    int listener, stop_fd;
    int (*admit)(struct tls_gateway *gateway, int fd, struct error *err); /* takes `fd` */
    pthread_t thread;
    int rest_ms;

    pthread_mutex_t lock;
    char *target;
    int current; /* a copy of the newest local connection, to cut it by */
    struct error failure;
};

static char *address_of_url(const char *url)
{
    const char *path = text_after(url, "ipc://");
    return path ? xasprintf("unix:%s", path) : xstrdup(text_after(url, "tcp://") ?: url);
}

/* NNG takes a failure to send its greeting for the end of its own dialer or listener. */
static int await_greeting(int local, struct error *err)
{
    return fd_wait(local, POLLIN, deadline_in(GREETING_MS), err);
}

static int admit_inward(struct tls_gateway *gateway, int fd, struct error *err)
{
    auto_fd int secure = fd;
    auto_fd int local = -1;
    socket_tune(secure);
    if (socket_dial(gateway->local_address, deadline_in(DIAL_MS), &local, err) < 0 ||
        await_greeting(local, err) < 0)
        return -1;
    return tls_accept_for(gateway->bridges, fd_take(&secure), fd_take(&local), err);
}

static bool is_own(int local)
{
    struct ucred peer;
    return getsockopt(local, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.pid == getpid();
}

/* Returns where it should lead, or NULL. */
static char *make_current(struct tls_gateway *gateway, int local)
{
    WITH_LOCK(&gateway->lock);
    fd_release(&gateway->current);
    if (!gateway->target)
        return NULL;
    gateway->current = fcntl(local, F_DUPFD_CLOEXEC, 0);
    return xstrdup(gateway->target);
}

static void note_outcome(struct tls_gateway *gateway, const struct error *failure)
{
    WITH_LOCK(&gateway->lock);
    gateway->failure = failure ? *failure : (struct error){ 0 };
    if (failure)
        fd_release(&gateway->current);
}

static int admit_outward(struct tls_gateway *gateway, int fd, struct error *err)
{
    auto_fd int local = fd;
    if (!is_own(local) || await_greeting(local, err) < 0)
        return 0;
    auto_free char *target = make_current(gateway, local);
    if (!target)
        return 0;

    int result = tls_dial_for(gateway->bridges, target, deadline_in(DIAL_MS), fd_take(&local), err);
    note_outcome(gateway, result < 0 ? err : NULL);
    gateway->rest_ms = result < 0 ? MIN(gateway->rest_ms + REST_STEP_MS, LONGEST_REST_MS) : 0;
    poll(&(struct pollfd){ gateway->stop_fd, POLLIN }, 1, gateway->rest_ms);
    return 0;
}

static void *serve(void *argument)
{
    struct tls_gateway *gateway = argument;
    struct pollfd fds[] = { { gateway->stop_fd, POLLIN }, { gateway->listener, POLLIN } };
    while (poll(fds, ARRAY_LEN(fds), -1) < 0 || !fds[0].revents) {
        struct error err;
        int fd = accept4(gateway->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if ((fd < 0 ? error_system(&err, "accept") : gateway->admit(gateway, fd, &err)) < 0) {
            log_warn("TLS gateway: %s", err.message);
            poll(fds, 1, REST_MS);
        }
    }
    return NULL;
}

static void release(struct tls_gateway *gateway)
{
    tls_bridges_free(gateway->bridges);
    fd_release(&gateway->listener);
    fd_release(&gateway->stop_fd);
    fd_release(&gateway->current);
    free(gateway->local_address);
    free(gateway->target);
    free(gateway);
}

/* Without an `address`, it is an outward one. */
static struct tls_gateway *gateway_new(const char *address, const struct tls_pem *own,
                                       struct error *err)
{
    struct tls_gateway *gateway = xmalloc(sizeof *gateway);
    *gateway = (struct tls_gateway){
        .bridges = tls_bridges_new(own, err),
        .local_address = xasprintf(LOCAL_PREFIX "paddock-%s", id_new().text),
        .listener = -1,
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .admit = address ? admit_inward : admit_outward,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .current = -1,
    };
    if (!gateway->bridges || (gateway->stop_fd < 0 && error_system(err, "eventfd") < 0) ||
        socket_listen(address ? address : gateway->local_address, &gateway->listener, err) < 0) {
        release(gateway);
        return NULL;
    }
    gateway->thread = thread_start("gateway", serve, gateway);
    return gateway;
}

struct tls_gateway *tls_gateway_inward(const char *address, const struct tls_pem *own,
                                       struct error *err)
{
    auto_free char *place = address_of_url(address);
    return gateway_new(place, own, err);
}

struct tls_gateway *tls_gateway_outward(struct error *err)
{
    return gateway_new(NULL, NULL, err);
}

void tls_gateway_free(struct tls_gateway *gateway)
{
    if (!gateway)
        return;
    eventfd_write(gateway->stop_fd, 1);
    pthread_join(gateway->thread, NULL);
    release(gateway);
}

const char *tls_gateway_name(const struct tls_gateway *gateway)
{
    return text_after(gateway->local_address, LOCAL_PREFIX);
}

void tls_gateway_aim(struct tls_gateway *gateway, const char *address)
{
    WITH_LOCK(&gateway->lock);
    free(gateway->target);
    gateway->target = address ? address_of_url(address) : NULL;
    shutdown(gateway->current, SHUT_WR);
    fd_release(&gateway->current);
}

void tls_gateway_explain(struct tls_gateway *gateway, struct error *why)
{
    WITH_LOCK(&gateway->lock);
    if (gateway->failure.code)
        *why = gateway->failure;
}
