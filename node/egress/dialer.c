#include "egress/dialer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>

#include "base/fd.h"
#include "base/thread.h"

static struct {
    pthread_mutex_t turn;
    sem_t asked, answered;
    int answer; /* first an errno, then each socket */
} maker = { .turn = PTHREAD_MUTEX_INITIALIZER };

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

static void *make_sockets(void *router)
{
    maker.answer = setns(*(int *)router, CLONE_NEWNET) < 0 ? errno : 0;
    for (;;) {
        sem_post(&maker.answered);
        await(&maker.asked);
        maker.answer = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    }
    return NULL;
}

int dialer_start(int router, struct error *err)
{
    sem_init(&maker.asked, 0, 0);
    sem_init(&maker.answered, 0, 0);
    pthread_detach(thread_start("dialer", make_sockets, &router));
    await(&maker.answered);
    errno = maker.answer;
    return errno ? error_system(err, "enter the router's namespace") : 0;
}

static int router_socket(void)
{
    WITH_LOCK(&maker.turn);
    sem_post(&maker.asked);
    await(&maker.answered);
    return maker.answer;
}

int dialer_connect(uint32_t address, uint16_t port, int64_t deadline)
{
    struct sockaddr_in server = { AF_INET, htons(port), { htonl(address) } };
    auto_fd int fd = router_socket();
    if (fd < 0 ||
        (connect(fd, (struct sockaddr *)&server, sizeof server) < 0 && errno != EINPROGRESS))
        return -1;

    int failure = ETIMEDOUT;
    if (fd_wait(fd, POLLOUT, deadline, &(struct error){ 0 }) == 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    return failure == 0 ? fd_take(&fd) : -1;
}
