#include "sudo/service.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "file/path.h"
#include "guest.h"
#include "sudo/protocol.h"
#include "sudo/sudoers.h"
#include "wire/frame.h"
#include "wire/guest.h"

/* Before the real one in PATH, and out of the way of package managers. */
#define SUDO_PATH "/usr/local/bin/sudo"
#define SUDOERS_PATH "/etc/sudoers"

enum {
    READ_SIZE = 64 * 1024
};

struct caller {
    struct guest *guest;
    struct source socket;
    struct buffer in;
    bool introduced;
    uint8_t flags;
    struct ucred credentials;
    int fds[SUDO_FD_COUNT];
    struct child command; /* its pid is 0 until it runs */
};

static void close_fds(struct caller *caller)
{
    for (int i = 0; i < SUDO_FD_COUNT; i++)
        fd_release(&caller->fds[i]);
}

/* Sends the reply, which an empty socket always has room for, and frees the caller. */
static void answer(struct caller *caller, Guest__Exit *exit, const struct error *failure)
{
    auto_buffer struct buffer frame = { 0 };
    Guest__Reply reply = GUEST__REPLY__INIT;
    Guest__Job job = GUEST__JOB__INIT;
    Wire__Fault fault;
    struct error ignored;

    job.exit = exit;
    reply.result_case = GUEST__REPLY__RESULT_JOB;
    reply.job = &job;
    if (failure) {
        fault = fault_of_error(failure);
        reply.fault = &fault;
    }
    if (caller->socket.fd >= 0 && frame_append(&frame, &reply.base, &ignored) == 0)
        send(caller->socket.fd, frame.data, frame.len, MSG_NOSIGNAL);

    source_close(&caller->socket);
    close_fds(caller);
    buffer_release(&caller->in);
    free(caller);
}

static void on_command_exit(struct child *child, int status)
{
    Guest__Exit exit = GUEST__EXIT__INIT;

    if (WIFSIGNALED(status))
        exit.signal = (uint32_t)WTERMSIG(status);
    else
        exit.code = (uint32_t)WEXITSTATUS(status);
    answer(CONTAINER_OF(child, struct caller, command), &exit, NULL);
}

static void take_fds(struct caller *caller, const struct cmsghdr *header)
{
    size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);

    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof(int), sizeof(int));
        if (i < SUDO_FD_COUNT && caller->fds[i] < 0)
            caller->fds[i] = fd;
        else
            close(fd);
    }
}

/* Not SO_PEERCRED: under gVisor that gives the asker's own credentials, which here are root's. */
static int receive_introduction(struct caller *caller, struct error *err)
{
    union sudo_ancillary ancillary;
    struct msghdr message = {
        .msg_iov = &(struct iovec){ &caller->flags, sizeof(caller->flags) },
        .msg_iovlen = 1,
        .msg_control = &ancillary,
        .msg_controllen = sizeof(ancillary),
    };

    if (recvmsg(caller->socket.fd, &message, MSG_CMSG_CLOEXEC) <= 0)
        return error_set(err, ERR_CLOSED, "the caller has gone");
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_level != SOL_SOCKET)
            continue;
        if (part->cmsg_type == SCM_RIGHTS)
            take_fds(caller, part);
        if (part->cmsg_type == SCM_CREDENTIALS && part->cmsg_len == CMSG_LEN(sizeof(struct ucred)))
            memcpy(&caller->credentials, CMSG_DATA(part), sizeof(struct ucred));
    }
    if (caller->credentials.pid <= 0 || caller->fds[SUDO_FD_COUNT - 1] < 0)
        return error_set(err, ERR_INVALID, "the caller's credentials or descriptors are missing");
    caller->introduced = true;
    return 0;
}

static int authorize(const struct caller *caller, const char *user, struct account *target,
                     struct arena *arena, struct error *err)
{
    struct accounts accounts = accounts_load(arena);
    struct account asker = account_of_uid(&accounts, caller->credentials.uid);

    if (account_find(&accounts, user, target, err) < 0)
        return -1;
    if (asker.uid != 0 &&
        !sudoers_allow(SUDOERS_PATH, &accounts, &asker, target, strchr(user, ':')))
        return error_set(err, ERR_FORBIDDEN,
                         "%s does not let %s run every command as %s without a password",
                         SUDOERS_PATH, asker.name, *user ? user : "root");
    return 0;
}

/* The command joins the caller's job, so a kill or a limit gets it too. */
static int run(struct caller *caller, const Guest__Start *start, struct arena *arena,
               struct error *err)
{
    struct account target;

    if (authorize(caller, start->user, &target, arena, err) < 0)
        return -1;
    if (caller->flags & SUDO_CHECK_ONLY)
        return 0;
    struct environment environment = environment_of(&target, arena);
    if (environment_add(&environment, start->env, start->n_env, err) < 0)
        return -1;

    struct spawn spawn = {
        .argv = start->argv,
        .argc = start->n_argv,
        .account = &target,
        .environment = &environment,
        .folder = caller->fds[SUDO_FD_FOLDER],
        .terminal = caller->flags & SUDO_OWN_TERMINAL,
        .serial = process_serial(caller->credentials.pid),
    };
    memcpy(spawn.stdio, caller->fds, sizeof(spawn.stdio));
    if (child_spawn(&caller->guest->children, &caller->command, &spawn, err) < 0)
        return -1;
    close_fds(caller);
    return 0;
}

/* These return 1 if the caller is done without a command having run. */

static int take_message(struct caller *caller, struct bytes body, struct error *err)
{
    auto_arena struct arena arena = { 0 };

    if (caller->command.pid) {
        const Guest__Signal *signal = message_unpack(&arena, &guest__signal__descriptor, body, err);
        if (signal)
            kill(-caller->command.pid, (int)signal->number);
        return signal ? 0 : -1;
    }
    const Guest__Start *start = message_unpack(&arena, &guest__start__descriptor, body, err);
    if (!start || run(caller, start, &arena, err) < 0)
        return -1;
    return !caller->command.pid;
}

static int take_messages(struct caller *caller, struct error *err)
{
    struct buffer *in = &caller->in;

    for (;;) {
        struct bytes body;
        int found = frame_find((struct bytes){ in->data, in->len }, GUEST_FRAME_MAX, &body, err);
        if (found <= 0)
            return found;
        int result = take_message(caller, body, err);
        if (result != 0)
            return result;
        buffer_consume(in, FRAME_HEADER_LEN + body.len);
    }
}

static int serve(struct caller *caller, struct error *err)
{
    if (!caller->introduced)
        return receive_introduction(caller, err);

    ssize_t got = read(caller->socket.fd, buffer_reserve(&caller->in, READ_SIZE), READ_SIZE);
    if (got < 0 && errno == EAGAIN)
        return 0;
    if (got <= 0)
        return error_set(err, ERR_CLOSED, "the caller has gone");
    buffer_commit(&caller->in, (size_t)got);
    return take_messages(caller, err);
}

static void on_caller(struct source *source, UNUSED uint32_t events)
{
    struct caller *caller = CONTAINER_OF(source, struct caller, socket);
    struct error err;
    int result = serve(caller, &err);

    if (result == 0)
        return;
    if (caller->command.pid) {
        /* Only SIGKILL cannot be passed on, so that is what ended the caller. */
        kill(-caller->command.pid, SIGKILL);
        source_close(source);
    } else {
        answer(caller, &(Guest__Exit)GUEST__EXIT__INIT, result < 0 ? &err : NULL);
    }
}

static void on_accepted(struct guest *guest, int fd)
{
    struct caller *caller = xmalloc(sizeof(*caller));

    *caller = (struct caller){
        .guest = guest,
        .fds = { -1, -1, -1, -1 },
        .command.exited = on_command_exit,
    };
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
    source_init(&caller->socket, &guest->loop, fd, on_caller);
    source_want(&caller->socket, EPOLLIN);
}

/* Whatever else the user has put there stays. */
static int place_link(bool wanted, struct error *err)
{
    char self[PATH_MAX] = "";
    char present[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return error_system(err, "find this program");
    bool placed =
        readlink(SUDO_PATH, present, sizeof(present) - 1) > 0 && text_equal(present, self);
    if (placed == wanted)
        return 0;
    if (placed)
        return unlink(SUDO_PATH) < 0 ? path_fail(err, "remove", SUDO_PATH) : 0;
    if (path_make_parents(SUDO_PATH, &(struct account){ 0 }, err) < 0)
        return -1;
    return symlink(self, SUDO_PATH) < 0 ? path_fail(err, "make", SUDO_PATH) : 0;
}

int sudo_service_start(struct guest *guest, struct error *err)
{
    if (place_link(guest->settings.provide_sudo, err) < 0)
        log_warn("%s", err->message); /* a sandbox with a full disk must still start */
    if (!guest->settings.provide_sudo)
        return 0;

    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, SUDO_ADDRESS, SUDO_ADDRESS_LEN) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_system(err, "listen for sudo");
    listener_start(&guest->sudo_socket, guest, fd_take(&fd), on_accepted);
    return 0;
}
