#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/log_fields.h"
#include "base/text.h"

#define MAX_FIELD_LEN 128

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

bool log_wants(enum log_level level)
{
    return level >= lowest_level;
}

static void put_field(struct buffer *line, struct log_field field)
{
    if (field.is_number) {
        buffer_printf(line, ",\"%s\":%" PRId64, field.name, field.number);
    } else if (!text_is_empty(field.text)) {
        buffer_printf(line, ",\"%s\":", field.name);
        json_quote(line, field.text, MIN(strlen(field.text), MAX_FIELD_LEN));
    }
}

__attribute__((format(printf, 3, 0))) static void
write_line(enum log_level level, const struct log_field *fields, const char *fmt, va_list args)
{
    static const char *const names[] = { "debug", "info", "warn", "error" };
    if (!log_wants(level))
        return;

    int saved_errno = errno;
    char message[2048];
    vsnprintf(message, sizeof message, fmt, args);

    struct buffer line = { 0 };
    buffer_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"program\":\"%s\"",
                  time_format(clock_unix_ms()).text, names[level], program_name);
    put_field(&line, (struct log_field){ "request_id", current_request });
    for (; fields && fields->name; fields++)
        put_field(&line, *fields);
    buffer_puts(&line, ",\"message\":");
    json_quote(&line, message, strlen(message));
    buffer_puts(&line, "}\n");

    fd_write_all(STDERR_FILENO, line.data, line.len, NO_DEADLINE, &(struct error){ 0 });
    buffer_release(&line);
    errno = saved_errno;
}

void log_write(enum log_level level, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    write_line(level, NULL, fmt, args);
    va_end(args);
}

void log_with(enum log_level level, const struct log_field *fields, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    write_line(level, fields, fmt, args);
    va_end(args);
}
