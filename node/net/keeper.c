#include "net/keeper.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "net/egress_process.h"

#define ROUND_MS 1000
#define RESTART_PAUSE_MS 50 /* bounds the cost of a program that keeps dying */

struct keeper {
    const struct network_config *config;
    int router;
    struct uplink *uplink;
    int egress; /* a pidfd; -1 while none runs */
    int stop;
    pthread_t thread;
};

static int mend(struct keeper *keeper, struct error *err)
{
    int result = uplink_refresh(keeper->uplink, err);
    if (keeper->egress < 0)
        keeper->egress = egress_process_ensure(keeper->config, keeper->router, err);
    return keeper->egress < 0 ? -1 : result;
}

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    for (bool was_well = true;;) {
        struct pollfd stop_or_end[] = { { .fd = keeper->stop, .events = POLLIN },
                                        { .fd = keeper->egress, .events = POLLIN } };
        poll(stop_or_end, ARRAY_LEN(stop_or_end), ROUND_MS);
        if (stop_or_end[0].revents)
            return NULL;
        if (stop_or_end[1].revents) {
            log_warn("paddock-egress ended; starting it again");
            fd_release(&keeper->egress);
            clock_sleep_ms(RESTART_PAUSE_MS);
        }

        struct error err = { 0 };
        bool well = mend(keeper, &err) == 0;
        if (!well && was_well)
            log_error("keep the network up: %s", err.message);
        was_well = well;
    }
}

static void keeper_free(struct keeper *keeper)
{
    fd_release(&keeper->egress);
    fd_release(&keeper->stop);
    free(keeper);
}

struct keeper *keeper_start(const struct network_config *config, int router, struct uplink *uplink,
                            struct error *err)
{
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){
        .config = config, .router = router, .uplink = uplink, .stop = eventfd(0, EFD_CLOEXEC)
    };
    keeper->egress = keeper->stop < 0 ? error_system(err, "eventfd")
                                      : egress_process_ensure(config, router, err);
    if (keeper->egress < 0) {
        keeper_free(keeper);
        return NULL;
    }
    keeper->thread = thread_start("keeper", keep, keeper);
    return keeper;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    eventfd_write(keeper->stop, 1);
    pthread_join(keeper->thread, NULL);
    keeper_free(keeper);
}
