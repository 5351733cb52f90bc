#include "job/plumbing.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

int terminal_open(int *master, int *slave, struct error *err)
{
    char path[32];

    auto_fd int ours = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (ours < 0 || unlockpt(ours) < 0 || ptsname_r(ours, path, sizeof(path)) != 0)
        return error_system(err, "open a terminal");
    int theirs = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (theirs < 0)
        return error_system(err, "open %s", path);

    *master = fd_take(&ours);
    *slave = theirs;
    return 0;
}

int terminal_resize(int master, const Guest__Size *size, struct error *err)
{
    if (!size || size->columns > USHRT_MAX || size->rows > USHRT_MAX)
        return error_set(err, ERR_INVALID, "a terminal needs a size of up to %d columns and rows",
                         USHRT_MAX);

    struct winsize window = { .ws_col = (uint16_t)size->columns, .ws_row = (uint16_t)size->rows };
    return ioctl(master, TIOCSWINSZ, &window) < 0 ? error_system(err, "resize the terminal") : 0;
}

static int duplicate(int fd, int *out, struct error *err)
{
    *out = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *out < 0 ? error_system(err, "duplicate a descriptor") : 0;
}

/* So that erasing in a line takes a whole character. */
static void expect_utf8(int terminal)
{
    struct termios modes;

    if (tcgetattr(terminal, &modes) == 0) {
        modes.c_iflag |= IUTF8;
        tcsetattr(terminal, TCSANOW, &modes);
    }
}

static int open_terminal(struct plumbing *plumbing, const Guest__Size *size, struct error *err)
{
    int *theirs = plumbing->theirs;

    if (terminal_open(&plumbing->input, &theirs[STDIN_FILENO], err) < 0 ||
        terminal_resize(plumbing->input, size, err) < 0 ||
        duplicate(plumbing->input, &plumbing->output[GUEST__STREAM__STDOUT], err) < 0 ||
        duplicate(theirs[STDIN_FILENO], &theirs[STDOUT_FILENO], err) < 0 ||
        duplicate(theirs[STDIN_FILENO], &theirs[STDERR_FILENO], err) < 0)
        return -1;
    expect_utf8(theirs[STDIN_FILENO]);
    return 0;
}

static int open_pipe(int *reading, int *writing, const int *ours, struct error *err)
{
    int ends[2];

    if (fd_pipe(ends, err) < 0)
        return -1;
    *reading = ends[0];
    *writing = ends[1];
    return fd_set_nonblocking(*ours, true, err);
}

static int open_pipes(struct plumbing *plumbing, bool with_input, struct error *err)
{
    int *theirs = plumbing->theirs;

    for (int i = 0; i < STREAM_COUNT; i++)
        if (open_pipe(&plumbing->output[i], &theirs[STDOUT_FILENO + i], &plumbing->output[i], err) <
            0)
            return -1;
    if (with_input)
        return open_pipe(&theirs[STDIN_FILENO], &plumbing->input, &plumbing->input, err);
    theirs[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return theirs[STDIN_FILENO] < 0 ? error_system(err, "open /dev/null") : 0;
}

int plumbing_open(struct plumbing *plumbing, const Guest__Start *start, const struct account *owner,
                  struct error *err)
{
    if (start->terminal ? open_terminal(plumbing, start->terminal, err) < 0
                        : open_pipes(plumbing, start->open_input, err) < 0)
        return -1;

    /* Opening /dev/stdout and its kin checks the owner. Nothing else is lost if this fails. */
    for (int fd = plumbing->input < 0 ? STDOUT_FILENO : STDIN_FILENO; fd < STDIO_COUNT; fd++) {
        UNUSED int ignored = fchown(plumbing->theirs[fd], owner->uid, (gid_t)-1);
    }
    return 0;
}

void plumbing_release(struct plumbing *plumbing)
{
    for (int i = 0; i < STDIO_COUNT; i++)
        fd_release(&plumbing->theirs[i]);
    for (int i = 0; i < STREAM_COUNT; i++)
        fd_release(&plumbing->output[i]);
    fd_release(&plumbing->input);
}
