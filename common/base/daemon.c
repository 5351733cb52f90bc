#include "base/daemon.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/log.h"

static bool has_begun;

int daemon_begin(const char *program, bool verbose, int *signals, struct error *err)
{
    log_init(program, verbose ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO);
    has_begun = true;
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC);
    if (fd < 0)
        return error_system(err, "watch for signals");
    *signals = fd;
    return 0;
}

int daemon_next_signal(int signals)
{
    struct signalfd_siginfo info;
    if (fd_read_all(signals, &info, sizeof info, NO_DEADLINE, &(struct error){ 0 }) < 0)
        return SIGTERM;
    return (int)info.ssi_signo;
}

int daemon_refuse_root(struct error *err)
{
    if (geteuid() == 0)
        return error_set(err, ERR_INVALID, "refusing to run as root: start it as another user");
    return 0;
}

int daemon_exit_status(const char *program, int result, const struct error *err)
{
    if (result >= 0)
        return 0;
    /* A collector of logs must not miss the line that matters most. */
    if (has_begun && !isatty(STDERR_FILENO))
        log_error("%s", err->message);
    else
        fprintf(stderr, "%s: %s\n", program, err->message);
    return err->code == ERR_INVALID ? 2 : 1;
}
