#include "up/process.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#define STAT_START_TIME_FIELD 22

int process_open(pid_t pid)
{
    return pidfd_open(pid, 0);
}

void process_stop(int process, int signal_number, int64_t grace_ms)
{
    struct error ignored;
    pidfd_send_signal(process, SIGCONT, NULL, 0);
    pidfd_send_signal(process, signal_number, NULL, 0);
    if (fd_wait(process, POLLIN, deadline_in(grace_ms), &ignored) == 0)
        return;
    pidfd_send_signal(process, SIGKILL, NULL, 0);
    fd_wait(process, POLLIN, NO_DEADLINE, &ignored);
}

/* Appends "<pid> <start time> <boot id>", which no two processes share. */
static int identify(pid_t pid, struct buffer *out, struct error *err)
{
    auto_free char *path = xasprintf("/proc/%d/stat", pid);
    auto_buffer struct buffer stat = { 0 };
    if (file_read(AT_FDCWD, path, 4 * KIB, &stat, err) < 0)
        return -1;

    /* The second field is the program's name, which may hold anything. */
    const char *field = strrchr(buffer_text(&stat), ')');
    for (int number = 2; field && number < STAT_START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return error_set(err, ERR_INTERNAL, "%s has no start time", path);
    buffer_printf(out, "%d %llu ", pid, strtoull(field, NULL, 10));
    return file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, out, err);
}

static int publish(const char *stem, const char *suffix, const char *text, struct error *err)
{
    auto_free char *path = xasprintf("%s.%s", stem, suffix);
    return file_publish(path, text, 0644, err);
}

int pid_file_write(const char *stem, pid_t pid, struct error *err)
{
    auto_free char *number = xasprintf("%d\n", pid);
    auto_buffer struct buffer identity = { 0 };
    if (identify(pid, &identity, err) < 0 || publish(stem, "identity", identity.data, err) < 0)
        return -1;
    return publish(stem, "pid", number, err);
}

void pid_file_remove(const char *stem)
{
    auto_free char *number = xasprintf("%s.pid", stem);
    auto_free char *identity = xasprintf("%s.identity", stem);
    unlink(number);
    unlink(identity);
}

int pid_file_open(const char *stem)
{
    auto_free char *path = xasprintf("%s.identity", stem);
    auto_buffer struct buffer recorded = { 0 };
    auto_buffer struct buffer present = { 0 };
    struct error ignored;
    if (file_read(AT_FDCWD, path, KIB, &recorded, &ignored) < 0)
        return -1;

    pid_t pid = (pid_t)strtol(buffer_text(&recorded), NULL, 10);
    auto_fd int process = process_open(pid);
    if (process < 0 || identify(pid, &present, &ignored) < 0 ||
        !text_equal(present.data, recorded.data))
        return -1;
    return fd_take(&process);
}
