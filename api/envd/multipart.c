#include "envd/multipart.h"

#include <strings.h>

#include "base/text.h"
#include "envd/media.h"

#define MAX_BOUNDARY_LEN 200
#define MAX_HEADERS_LEN (32 * KIB)
#define CRLF "\r\n"

enum phase {
    PHASE_PREAMBLE,
    PHASE_HEADERS, /* from just after a delimiter */
    PHASE_CONTENT,
    PHASE_EPILOGUE,
};

struct multipart {
    struct part_handler handler;
    const char *delimiter;
    enum phase phase;
    struct buffer held;
};

static void release(void *parser)
{
    buffer_release(&((struct multipart *)parser)->held);
}

struct multipart *multipart_new(struct arena *arena, const char *content_type,
                                struct part_handler handler, struct error *err)
{
    const char *boundary = media_parameter(arena, content_type, "boundary");
    if (text_is_empty(boundary) || strlen(boundary) > MAX_BOUNDARY_LEN) {
        error_format(err, ERR_INVALID, "Content-Type needs a boundary of 1 to %d bytes",
                     MAX_BOUNDARY_LEN);
        return NULL;
    }
    struct multipart *parser = ARENA_NEW(arena, struct multipart, 1);
    *parser = (struct multipart){ handler, arena_printf(arena, CRLF "--%s", boundary) };
    buffer_puts(&parser->held, CRLF); /* so that the first delimiter looks like the others */
    arena_defer(arena, release, parser);
    return parser;
}

/* Forms escape these three and nothing else, not even the percent sign. */
static void unescape_filename(char *name)
{
    static const struct {
        const char *escape;
        char plain;
    } escapes[] = { { "%22", '"' }, { "%0A", '\n' }, { "%0D", '\r' } };

    for (char *at = name; (at = strchr(at, '%')); at++) {
        for (size_t i = 0; i < ARRAY_LEN(escapes); i++) {
            const char *rest = text_after(at, escapes[i].escape);
            if (rest) {
                *at = escapes[i].plain;
                memmove(at + 1, rest, strlen(rest) + 1);
            }
        }
    }
}

static int begin_part(struct multipart *parser, const char *data, size_t len, struct error *err)
{
    static const char label[] = CRLF "Content-Disposition:";
    auto_arena struct arena arena = { 0 };
    char *headers = arena_memdup(&arena, data, len);
    if (strlen(headers) != len || !text_after(headers + strspn(headers, " \t"), CRLF))
        return error_set(err, ERR_INVALID, "a part's headers are malformed");

    char *disposition = strcasestr(headers, label);
    if (disposition) {
        disposition += strlen(label);
        disposition[strcspn(disposition, CRLF)] = '\0';
    }
    const char *name = media_parameter(&arena, disposition, "name");
    char *filename = media_parameter(&arena, disposition, "filename");
    if (!name)
        return error_set(err, ERR_INVALID, "a part has no name in Content-Disposition");
    if (filename)
        unescape_filename(filename);
    return parser->handler.begin(parser->handler.context, name, filename, err);
}

/* Each of these returns how many bytes it has used, which is 0 if it needs more, or -1. */

static ssize_t read_headers(struct multipart *parser, const char *data, size_t len,
                            struct error *err)
{
    if (len >= 2 && memcmp(data, "--", 2) == 0) {
        parser->phase = PHASE_EPILOGUE;
        return (ssize_t)len;
    }
    const char *end = memmem(data, MIN(len, MAX_HEADERS_LEN), CRLF CRLF, 4);
    if (!end && len >= MAX_HEADERS_LEN)
        return error_set(err, ERR_INVALID, "a part's headers are longer than %zu bytes",
                         MAX_HEADERS_LEN);
    if (!end)
        return 0;
    parser->phase = PHASE_CONTENT;
    return begin_part(parser, data, end + 2 - data, err) < 0 ? -1 : end + 4 - data;
}

static ssize_t read_to_delimiter(struct multipart *parser, const char *data, size_t len,
                                 struct error *err)
{
    const struct part_handler *handler = &parser->handler;
    size_t delimiter_len = strlen(parser->delimiter);
    const char *found = memmem(data, len, parser->delimiter, delimiter_len);
    size_t content_len = found ? (size_t)(found - data) : len - MIN(len, delimiter_len - 1);

    if (parser->phase == PHASE_CONTENT) {
        if (content_len > 0 && handler->write(handler->context, data, content_len, err) < 0)
            return -1;
        if (found && handler->end(handler->context, err) < 0)
            return -1;
    }
    if (found)
        parser->phase = PHASE_HEADERS;
    return (ssize_t)(content_len + (found ? delimiter_len : 0));
}

int multipart_write(struct multipart *parser, const char *data, size_t len, struct error *err)
{
    if (parser->phase == PHASE_EPILOGUE)
        return 0;
    struct buffer *held = &parser->held;
    buffer_append(held, data, len);

    size_t done = 0;
    for (ssize_t used = 1; used > 0 && done < held->len; done += used) {
        used = (parser->phase == PHASE_HEADERS ? read_headers : read_to_delimiter)(
            parser, held->data + done, held->len - done, err);
        if (used < 0)
            return -1;
    }
    buffer_consume(held, done);
    return 0;
}

int multipart_finish(const struct multipart *parser, struct error *err)
{
    if (parser->phase != PHASE_EPILOGUE)
        return error_set(err, ERR_INVALID, "the multipart body is cut short");
    return 0;
}
