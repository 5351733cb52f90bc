#include "proc.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

bool proc_read(struct proc_text *out, const char *path_format, ...)
{
    char path[64];
    va_list arguments;

    va_start(arguments, path_format);
    (void)vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, out->text, sizeof(out->text) - 1);
    out->text[MAX(got, 0)] = '\0';
    return got > 0;
}

uint64_t proc_value(const struct proc_text *file, const char *label)
{
    const char *line = file->text;

    while (*line) {
        const char *value = text_after(line, label);
        if (value)
            return strtoull(value, NULL, 10);
        line += strcspn(line, "\n");
        line += strspn(line, "\n");
    }
    return 0;
}
