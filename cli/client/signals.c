#include "client/signals.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"

static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH };
static struct sigaction before[ARRAY_LEN(caught)];
static int queue[2] = { -1, -1 };

static void enqueue(int number)
{
    int saved_errno = errno;
    unsigned char byte = (unsigned char)number;
    UNUSED ssize_t written = write(queue[1], &byte, 1);
    errno = saved_errno;
}

int signals_catch(int *fd, struct error *err)
{
    if (fd_pipe(queue, err) < 0 || fd_set_nonblocking(queue[0], true, err) < 0 ||
        fd_set_nonblocking(queue[1], true, err) < 0)
        return error_wrap(err, "watch for signals");
    const struct sigaction action = { .sa_handler = enqueue, .sa_flags = SA_RESTART };
    for (size_t i = 0; i < ARRAY_LEN(caught); i++) {
        sigaction(caught[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            sigaction(caught[i], &action, NULL);
    }
    *fd = queue[0];
    return 0;
}

int signals_next(void)
{
    unsigned char byte;
    return read(queue[0], &byte, 1) == 1 ? byte : 0;
}

void signals_release(void)
{
    for (size_t i = 0; i < ARRAY_LEN(caught); i++)
        sigaction(caught[i], &before[i], NULL);
    fd_release(&queue[0]);
    fd_release(&queue[1]);
}
