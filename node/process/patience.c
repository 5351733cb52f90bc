#include "process/patience.h"

#include <poll.h>

#define BRIEF_MS 30000
#define TRANSFER_BASE_MS 60000
#define SLOWEST_MIB_PER_S 10

struct patience patience_brief(void)
{
    return (struct patience){ .deadline = deadline_in(BRIEF_MS), .cancel_fd = -1 };
}

struct patience patience_for_mib(uint64_t size_mib, int cancel_fd)
{
    int64_t timeout_ms = TRANSFER_BASE_MS + (int64_t)size_mib * 1000 / SLOWEST_MIB_PER_S;
    return (struct patience){ .deadline = deadline_in(timeout_ms), .cancel_fd = cancel_fd };
}

int patience_check(struct patience patience, struct error *err)
{
    struct pollfd cancel = { .fd = patience.cancel_fd, .events = POLLIN };
    if (poll(&cancel, 1, 0) > 0)
        return error_set(err, ERR_CANCELLED, "cancelled");
    if (deadline_left_ms(patience.deadline) == 0)
        return error_set(err, ERR_TIMEOUT, "it took too long");
    return 0;
}

int patience_wait(struct patience patience, int fd, struct error *err)
{
    struct pollfd watched[] = { { .fd = fd, .events = POLLIN },
                                { .fd = patience.cancel_fd, .events = POLLIN } };
    do {
        poll(watched, 2, deadline_left_ms(patience.deadline));
        if (patience_check(patience, err) < 0)
            return -1;
    } while (!watched[0].revents);
    return 0;
}
