/* A shell that sees its child stop puts the job in the background. So parents, which have the lower
 * ids, stop first and continue last. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "boot.h"

#define STOPPED_LIST BOOT_PRIVATE_DIR "/stopped"
#define MAX_ROUNDS 100

static bool is_running(pid_t pid)
{
    char text[256];

    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';

    const char *name_end = strrchr(text, ')');
    return name_end && name_end[1] && !strchr("TtZX", name_end[2]);
}

/* Returns whether any process still ran. */
static bool stop_round(int list)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        err(1, "list processes");

    bool found = false;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 1 || pid == getpid() || !is_running(pid))
            continue;
        if (write(list, &pid, sizeof pid) != sizeof pid)
            err(1, "write " STOPPED_LIST);
        kill(pid, SIGSTOP);
        found = true;
    }
    closedir(proc);
    return found;
}

void processes_stop(void)
{
    int list = open(STOPPED_LIST, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (list < 0)
        err(1, "open " STOPPED_LIST);

    /* One that waits for a stopped child of vfork never shows as stopped, but cannot write. */
    for (int round = 0; round < MAX_ROUNDS && stop_round(list); round++)
        usleep(1000);
    close(list);
}

void processes_continue(void)
{
    int list = open(STOPPED_LIST, O_RDONLY | O_CLOEXEC);
    if (list < 0 && errno == ENOENT)
        return;
    if (list < 0)
        err(1, "open " STOPPED_LIST);

    pid_t pid = 0;
    for (off_t end = lseek(list, 0, SEEK_END); end > 0; end -= (off_t)sizeof pid) {
        if (pread(list, &pid, sizeof pid, end - (off_t)sizeof pid) == sizeof pid && pid > 1)
            kill(pid, SIGCONT);
    }
    close(list);
    unlink(STOPPED_LIST);
}
