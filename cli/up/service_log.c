#include "up/service_log.h"

#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#define LARGE_LOG (64 * MIB)

int service_log_open(const char *path, int *fd, off_t *start, struct error *err)
{
    int opened = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (opened < 0)
        return error_system(err, "open %s", path);
    *start = lseek(opened, 0, SEEK_END);
    *fd = opened;
    return 0;
}

void service_log_trim(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || status.st_size < (off_t)LARGE_LOG)
        return;

    auto_free char *older_path = xasprintf("%s.1", path);
    auto_fd int log = open(path, O_RDWR | O_CLOEXEC);
    auto_fd int older = open(older_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
    while (copy_file_range(log, NULL, older, NULL, LARGE_LOG, 0) > 0)
        continue;
    /* Also when the copy failed: on a full disk, the room is worth more than the lines. */
    if (ftruncate(log, 0) < 0)
        unlink(older_path);
}

/* Postgres and the sanitizers go on writing after the line that matters. */
static bool is_verdict(const char *line)
{
    return strstr(line, "FATAL:") || strstr(line, "PANIC:") || text_after(line, "SUMMARY:");
}

void service_log_cause(const char *path, off_t start, struct buffer *out)
{
    char tail[8 * KIB];
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    off_t from = MAX(start, lseek(fd, 0, SEEK_END) - (off_t)sizeof tail + 1);
    ssize_t len = pread(fd, tail, sizeof tail - 1, from);
    tail[MAX(len, 0)] = '\0';

    const char *best = "";
    char *rest = tail;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line && *line != '\t' && (is_verdict(line) || !is_verdict(best)))
            best = line;
    }
    json_t *entry = json_loads(best, 0, NULL);
    const char *message = json_string_value(json_object_get(entry, "message"));
    buffer_puts(out, message ? message : best);
    json_decref(entry);
}
