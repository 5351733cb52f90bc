#include "sudo/terminal.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "job/plumbing.h"

enum {
    CHUNK = 4096,
    LAST_CHUNKS_MAX = 256
};

int bridge_open(struct bridge *bridge, struct error *err)
{
    if (!isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
        tcgetattr(STDIN_FILENO, &bridge->saved) < 0)
        return 0;
    if (terminal_open(&bridge->master, &bridge->slave, err) < 0)
        return -1;

    struct termios raw = bridge->saved;
    cfmakeraw(&raw);
    tcsetattr(bridge->slave, TCSANOW, &bridge->saved);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    bridge_copy_size(bridge);
    return 0;
}

static bool show_output(const struct bridge *bridge)
{
    char chunk[CHUNK];
    struct error ignored;
    ssize_t got = read(bridge->master, chunk, sizeof(chunk));

    return got > 0 && fd_write_all(STDOUT_FILENO, chunk, (size_t)got, NO_DEADLINE, &ignored) == 0;
}

void bridge_close(struct bridge *bridge)
{
    if (bridge->master < 0)
        return;
    for (int i = 0; i < LAST_CHUNKS_MAX && show_output(bridge); i++)
        continue;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &bridge->saved);
    fd_release(&bridge->master);
    fd_release(&bridge->slave);
    buffer_release(&bridge->typed);
}

void bridge_copy_size(const struct bridge *bridge)
{
    struct winsize size;

    if (bridge->master >= 0 && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(bridge->master, TIOCSWINSZ, &size);
}

void bridge_prepare_poll(const struct bridge *bridge, struct pollfd fds[2])
{
    bool wants_keys = bridge->master >= 0 && bridge->typed.len == 0;

    fds[0] = (struct pollfd){ .fd = wants_keys ? STDIN_FILENO : -1, .events = POLLIN };
    fds[1] =
        (struct pollfd){ .fd = bridge->master, .events = wants_keys ? POLLIN : POLLIN | POLLOUT };
}

void bridge_relay(struct bridge *bridge, const struct pollfd fds[2])
{
    if (fds[1].revents & POLLIN)
        show_output(bridge);
    if (fds[0].revents) {
        ssize_t got = read(STDIN_FILENO, buffer_reserve(&bridge->typed, CHUNK), CHUNK);
        if (got > 0)
            buffer_commit(&bridge->typed, (size_t)got);
        else if (got == 0 || errno != EAGAIN)
            bridge_close(bridge); /* passes the hang-up on */
    }
    if (bridge->typed.len > 0) {
        ssize_t sent = write(bridge->master, bridge->typed.data, bridge->typed.len);
        buffer_consume(&bridge->typed, (size_t)MAX(sent, 0));
    }
}
