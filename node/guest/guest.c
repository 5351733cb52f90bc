#include "guest.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "sudo/service.h"
#include "wire/guest.h"

enum {
    OWN_NICENESS = -10
};

static void on_signal(struct source *source, UNUSED uint32_t events)
{
    struct guest *guest = CONTAINER_OF(source, struct guest, signals);
    struct signalfd_siginfo info;

    if (read(source->fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGCHLD)
        children_reap(&guest->children);
    else if (info.ssi_pid == 0) /* a sender inside the sandbox has a pid */
        loop_stop(&guest->loop);
}

/* All are blocked, because not every runtime shields pid 1 from a stray `kill 1`. */
static int take_signals(struct guest *guest, struct error *err)
{
    sigset_t set;

    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    /* Jobs would inherit any that the runtime left ignored. */
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGTERM);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        return error_system(err, "signalfd");
    source_init(&guest->signals, &guest->loop, fd, on_signal);
    source_want(&guest->signals, EPOLLIN);
    return 0;
}

/* All of this only helps, and a runtime may refuse any of it. */
static void tune_process(void)
{
    umask(022);
    fd_raise_limit();
    prctl(PR_SET_DUMPABLE, 0);
    setpriority(PRIO_PROCESS, 0, OWN_NICENESS); /* to get a turn during a fork bomb */

    /* Mapping memory is slow under gVisor, so buffers are reused from one heap. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
}

static int take_secret_hash(struct guest *guest, struct error *err)
{
    const char *text = guest->settings.secret_hash;
    auto_buffer struct buffer hash = { 0 };

    if (!hex_decode(&hash, text, strlen(text)) || hash.len != SECRET_HASH_LEN)
        return error_set(err, ERR_INVALID, "--secret-hash must be 64 hex digits");
    memcpy(guest->secret_hash, hash.data, SECRET_HASH_LEN);
    return 0;
}

int guest_run(struct guest *guest, struct error *err)
{
    /* Anywhere else, it would take the machine's processes for its own and kill them at a limit. */
    if (getpid() != 1)
        return error_set(err, ERR_INVALID, "must be the first process of a sandbox");
    if (!guest->settings.port)
        guest->settings.port = GUEST_PORT;

    children_init(&guest->children, guest->settings.share_session);
    tune_process();
    if (take_secret_hash(guest, err) < 0 || loop_init(&guest->loop, err) < 0 ||
        take_signals(guest, err) < 0 || workers_init(&guest->workers, &guest->loop, err) < 0)
        return -1;

    job_table_init(&guest->jobs, &guest->loop);
    monitor_init(guest);
    notices_init(guest);
    watches_init(&guest->watches);
    if (sudo_service_start(guest, err) < 0 || server_start(guest, err) < 0)
        return -1;
    return loop_run(&guest->loop, err);
}
