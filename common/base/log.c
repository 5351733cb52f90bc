#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/text.h"

static const char *program_name = "paddock";
static enum log_level lowest_level = LOG_LEVEL_INFO;
static _Thread_local char current_request[64];

void log_init(const char *program, enum log_level lowest)
{
    program_name = program;
    lowest_level = lowest;
}

void log_set_request(const char *request_id)
{
    text_copy(current_request, sizeof current_request, request_id ? request_id : "");
}

void log_write(enum log_level level, const char *fmt, ...)
{
    static const char *const names[] = { "debug", "info", "warn", "error" };
    if (level < lowest_level)
        return;

    int saved_errno = errno;
    char message[2048];
    va_list args;
    va_start(args, fmt);
    vsnprintf(message, sizeof message, fmt, args);
    va_end(args);

    struct buffer line = { 0 };
    buffer_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"program\":\"%s\",",
                  time_format(clock_unix_ms()).text, names[level], program_name);
    if (current_request[0]) {
        buffer_puts(&line, "\"request_id\":");
        json_quote(&line, current_request, strlen(current_request));
        buffer_puts(&line, ",");
    }
    buffer_puts(&line, "\"message\":");
    json_quote(&line, message, strlen(message));
    buffer_puts(&line, "}\n");

    fd_write_all(STDERR_FILENO, line.data, line.len, NO_DEADLINE, &(struct error){ 0 });
    buffer_release(&line);
    errno = saved_errno;
}
