#include "mcp/http_request.h"

#include <strings.h>

#include "base/fd.h"
#include "base/text.h"

#define MAX_LINE (16 * KIB)
#define BLOCK_LEN (64 * KIB)
#define GO_ON "HTTP/1.1 100 Continue\r\n\r\n"

static int read_more(struct http_request *request, struct error *err)
{
    ssize_t got = fd_read_some(request->fd, buffer_reserve(&request->unread, BLOCK_LEN), BLOCK_LEN,
                               request->deadline, err);
    if (got <= 0)
        return got < 0 ? -1 : error_set(err, ERR_CLOSED, "the request ends too soon");
    buffer_commit(&request->unread, (size_t)got);
    return 0;
}

/* Without its ending, for the caller to free. NULL on failure. */
static char *read_line(struct http_request *request, struct error *err)
{
    struct buffer *unread = &request->unread;
    const char *end;
    while (!(end = memchr(buffer_text(unread), '\n', MIN(unread->len, MAX_LINE)))) {
        if (unread->len >= MAX_LINE) {
            error_format(err, ERR_TOO_LARGE, "a line of the request is longer than 16 KiB");
            return NULL;
        }
        if (read_more(request, err) < 0)
            return NULL;
    }
    size_t len = (size_t)(end - unread->data);
    char *line = xmemdup(unread->data, len - (len > 0 && end[-1] == '\r'));
    buffer_consume(unread, len + 1);
    return line;
}

int http_request_read_head(struct http_request *request, struct error *err)
{
    auto_free char *first = read_line(request, err);
    if (!first)
        return -1;
    char *rest = arena_strdup(request->arena, first);
    request->method = strsep(&rest, " ");
    char *target = strsep(&rest, " ");
    if (!rest || !text_after(rest, "HTTP/1."))
        return error_set(err, ERR_INVALID, "this is not an HTTP/1.1 request");
    request->path = strsep(&target, "?");

    for (;;) {
        auto_free char *line = read_line(request, err);
        if (!line || !*line)
            return line ? 0 : -1;
        char *value = arena_strdup(request->arena, line);
        const char *name = strsep(&value, ":");
        if (!value)
            return error_set(err, ERR_INVALID, "a header lacks its colon");
        if (request->header_count == MAX_HTTP_HEADERS)
            return error_set(err, ERR_TOO_LARGE, "there are over %d headers", MAX_HTTP_HEADERS);
        request->headers[request->header_count].name = name;
        request->headers[request->header_count++].value = text_trim(value);
    }
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    for (size_t i = 0; i < request->header_count; i++) {
        if (strcasecmp(request->headers[i].name, name) == 0)
            return request->headers[i].value;
    }
    return NULL;
}

static int read_part(struct http_request *request, uint64_t len, size_t max_len, struct error *err)
{
    if (len > max_len - request->body.len)
        return error_set(err, ERR_TOO_LARGE, "the body is larger than %zu MiB", max_len / MIB);
    while (request->unread.len < len) {
        if (read_more(request, err) < 0)
            return -1;
    }
    buffer_append(&request->body, buffer_text(&request->unread), (size_t)len);
    buffer_consume(&request->unread, (size_t)len);
    return 0;
}

static int read_chunks(struct http_request *request, size_t max_len, struct error *err)
{
    for (uint64_t len = 1; len > 0;) {
        auto_free char *size = read_line(request, err);
        if (!size)
            return -1;
        char *end;
        len = strtoull(size, &end, 16);
        if (end == size)
            return error_set(err, ERR_INVALID, "a chunk lacks its size");
        auto_free char *ending = NULL;
        if (read_part(request, len, max_len, err) < 0 || !(ending = read_line(request, err)))
            return -1;
    }
    return 0;
}

int http_request_read_body(struct http_request *request, size_t max_len, struct error *err)
{
    if (http_request_header(request, "Expect") &&
        fd_write_all(request->fd, GO_ON, strlen(GO_ON), request->deadline, err) < 0)
        return -1;
    if (http_request_header(request, "Transfer-Encoding"))
        return read_chunks(request, max_len, err);
    int64_t len;
    if (!text_to_int(http_request_header(request, "Content-Length") ?: "0", &len) || len < 0)
        return error_set(err, ERR_INVALID, "Content-Length is not a length");
    return read_part(request, (uint64_t)len, max_len, err);
}
