#include "sudo/client.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "sudo/options.h"
#include "sudo/protocol.h"
#include "sudo/terminal.h"
#include "wire/frame.h"
#include "wire/guest.h"

static const char help[] =
    "usage: sudo [-EHn] [-u user] [-g group] [-D directory] [-i | -s] [VAR=value...] [command...]\n"
    "       sudo -v | -l | -k | -V\n"
    "\n"
    "This sandbox ignores the setuid bit, so Paddock stands in for sudo. It serves users whom\n"
    "/etc/sudoers allows every command without a password.\n";

static const int forwarded[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH };

/* One that is ignored, as under nohup, stays so. */
static int catch_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(forwarded); i++) {
        struct sigaction action;
        if (sigaction(forwarded[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, forwarded[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static int introduce(int guest, uint8_t flags, const int fds[SUDO_FD_COUNT], struct error *err)
{
    struct ucred self = { getpid(), getuid(), getgid() };
    union sudo_ancillary ancillary = { 0 };
    struct msghdr message = {
        .msg_iov = &(struct iovec){ &flags, sizeof(flags) },
        .msg_iovlen = 1,
        .msg_control = &ancillary,
        .msg_controllen = sizeof(ancillary),
    };
    struct cmsghdr *rights = &ancillary.aligned;
    struct cmsghdr *credentials =
        (void *)(ancillary.space + CMSG_SPACE(sizeof(int[SUDO_FD_COUNT])));

    *rights = (struct cmsghdr){ CMSG_LEN(sizeof(int[SUDO_FD_COUNT])), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), fds, sizeof(int[SUDO_FD_COUNT]));
    *credentials = (struct cmsghdr){ CMSG_LEN(sizeof(self)), SOL_SOCKET, SCM_CREDENTIALS };
    memcpy(CMSG_DATA(credentials), &self, sizeof(self));

    if (connect(guest, SUDO_ADDRESS, SUDO_ADDRESS_LEN) < 0 || sendmsg(guest, &message, 0) < 0)
        return error_system(err, "reach the sandbox's first process");
    return 0;
}

static int ask(int guest, const struct sudo_command *command, const struct bridge *bridge,
               struct error *err)
{
    const char *path = *command->start.cwd ? command->start.cwd : "/proc/self/cwd";
    int fds[SUDO_FD_COUNT];
    uint8_t flags = (bridge->slave >= 0 ? SUDO_OWN_TERMINAL : 0) |
                    (command->action == SUDO_RUN ? 0 : SUDO_CHECK_ONLY);

    auto_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_system(err, "enter %s", path);
    fds[SUDO_FD_FOLDER] = folder;
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        fds[fd] = bridge->slave >= 0 && isatty(fd) ? bridge->slave : fd;

    if (introduce(guest, flags, fds, err) < 0)
        return -1;
    return frame_send(guest, &command->start.base, NO_DEADLINE, err);
}

static void forward_signal(int guest, int signals, const struct bridge *bridge)
{
    Guest__Signal signal = GUEST__SIGNAL__INIT;
    struct signalfd_siginfo info;
    struct error ignored; /* if the command has just ended, its reply says so */

    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH)
        bridge_copy_size(bridge);
    /* In an orphaned group, the command would disregard SIGTSTP. */
    signal.number = info.ssi_signo == SIGTSTP ? SIGSTOP : info.ssi_signo;
    (void)frame_send(guest, &signal.base, NO_DEADLINE, &ignored);
    if (info.ssi_signo == SIGTSTP)
        (void)raise(SIGSTOP);
}

static int attend(int guest, int signals, struct bridge *bridge, struct error *err)
{
    struct pollfd fds[4] = { { .fd = guest, .events = POLLIN },
                             { .fd = signals, .events = POLLIN } };

    while (!fds[0].revents) {
        bridge_prepare_poll(bridge, fds + 2);
        if (poll(fds, ARRAY_LEN(fds), -1) < 0 && errno != EINTR)
            return error_system(err, "poll");
        if (fds[1].revents)
            forward_signal(guest, signals, bridge);
        bridge_relay(bridge, fds + 2);
    }
    return 0;
}

static const Guest__Exit *run(struct sudo_command *command, struct arena *arena, struct error *err)
{
    auto_bridge struct bridge bridge = { .master = -1, .slave = -1 };
    auto_fd int signals = catch_signals();
    auto_fd int guest = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (signals < 0 || guest < 0) {
        error_format_system(err, "open a descriptor");
        return NULL;
    }
    if ((command->action == SUDO_RUN && bridge_open(&bridge, err) < 0) ||
        ask(guest, command, &bridge, err) < 0 || attend(guest, signals, &bridge, err) < 0)
        return NULL;

    const Guest__Reply *reply =
        frame_receive(guest, &guest__reply__descriptor, GUEST_FRAME_MAX, arena, NO_DEADLINE, err);
    return reply && fault_check(reply->fault, err) == 0 ? reply->job->exit : NULL;
}

/* A shell stops a loop on Ctrl-C only if its child really died of the signal. */
static void die_of(int number)
{
    sigset_t none;

    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    (void)signal(number, SIG_DFL);
    sigemptyset(&none);
    (void)raise(number);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Otherwise our own descriptors would take their numbers. */
static void fill_closed_stdio(void)
{
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
}

static int fail(const struct error *err)
{
    (void)fprintf(stderr, "sudo: %s\n", err->message);
    return EXIT_FAILURE;
}

int sudo_main(int argc, char **argv)
{
    auto_arena struct arena arena = { 0 };
    struct sudo_command command;
    struct error err;

    fill_closed_stdio();
    (void)signal(SIGPIPE, SIG_IGN);
    if (sudo_parse(argc, argv, &command, &arena, &err) < 0)
        return fail(&err);
    if (command.action == SUDO_HELP)
        return fputs(help, stdout) < 0;
    if (command.action == SUDO_VERSION)
        return puts("Paddock sudo " PADDOCK_VERSION) < 0;
    if (command.action == SUDO_FORGET)
        return EXIT_SUCCESS; /* no password is ever remembered */

    const Guest__Exit *exit = run(&command, &arena, &err);
    if (!exit)
        return fail(&err);
    if (command.action == SUDO_LIST)
        (void)printf("(%s) NOPASSWD: ALL\n", command.start.user);
    if (exit->signal)
        die_of((int)exit->signal);
    return exit->signal ? EXIT_FAILURE : (int)exit->code;
}
