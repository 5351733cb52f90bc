#include "preview/response.h"

#include <string.h>

#include "base/text.h"

#define MAX_RESPONSE_HEAD (64 * KIB)
#define MAX_HEADERS 256 /* each is compared with all the others */

/* A head is parsed in one piece, so names and values come whole, but for folded lines. */

static int on_name(http_parser *parser, const char *text, size_t len)
{
    struct response *response = parser->data;
    response->name = arena_memdup(response->arena, text, len);
    return 0;
}

static int on_value(http_parser *parser, const char *text, size_t len)
{
    struct response *response = parser->data;
    struct pairs *headers = &response->headers;
    const char *value = text_trim(arena_memdup(response->arena, text, len));
    if (!response->name)
        return -1;
    pairs_add(response->arena, headers, TAKE(response->name), value);
    return 0;
}

static int on_head(http_parser *parser)
{
    struct response *response = parser->data;
    unsigned status = response->status = parser->status_code;
    response->length = parser->flags & F_CONTENTLENGTH ? parser->content_length : UINT64_MAX;
    bool has_no_body = response->is_to_head || status < 200 || status == 204 || status == 304;
    return has_no_body ? 1 : 0;
}

static int on_body(http_parser *parser, const char *data, size_t len)
{
    struct response *response = parser->data;
    memmove(response->body_end, data, len);
    response->body_end += len;
    return 0;
}

/* Pausing keeps the parser from taking what follows for a second reply. */
static int on_end(http_parser *parser)
{
    struct response *response = parser->data;
    response->is_complete = true;
    response->allows_another = http_should_keep_alive(parser);
    http_parser_pause(parser, 1);
    return 0;
}

static int check(const struct response *response, struct error *err)
{
    enum http_errno problem = HTTP_PARSER_ERRNO(&response->parser);
    if (problem == HPE_OK || problem == HPE_PAUSED)
        return 0;
    return error_set(err, ERR_BAD_REPLY, "The sandbox's server did not answer in HTTP: %s",
                     http_errno_description(problem));
}

static size_t head_len(const char *text, size_t len)
{
    for (const char *at = text, *end = text + len; (at = memchr(at, '\n', end - at));) {
        at++;
        size_t blank = end - at > 1 && at[0] == '\r';
        if (at < end && at[blank] == '\n')
            return at + blank + 1 - text;
    }
    return 0;
}

/* The parser would take one at the start of a line for the head's end, and lose what follows. */
static bool has_bare_return(const char *head, size_t len)
{
    const char *at = head;
    while ((at = memchr(at, '\r', head + len - at)) && *++at == '\n')
        continue;
    return at;
}

ssize_t response_parse_head(struct response *response, struct bytes input, struct error *err)
{
    static const http_parser_settings callbacks = {
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_message_complete = on_end,
    };
    if (input.len > 0 && memcmp(input.data, "HTTP/", MIN(input.len, 5)) != 0)
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server did not answer in HTTP");
    size_t len = input.len ? head_len(input.data, MIN(input.len, MAX_RESPONSE_HEAD)) : 0;
    if (len == 0 && input.len >= MAX_RESPONSE_HEAD)
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server sent over 64 KiB of headers");
    if (len == 0)
        return 0;
    if (has_bare_return(input.data, len))
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server sent a CR within a header");

    *response = (struct response){ response->arena, response->is_to_head };
    http_parser_init(&response->parser, HTTP_RESPONSE);
    response->parser.data = response;
    http_parser_execute(&response->parser, &callbacks, input.data, len);
    if (check(response, err) < 0)
        return -1;
    if (response->headers.count > MAX_HEADERS)
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server sent over %d headers",
                         MAX_HEADERS);
    if (response->status < 100)
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server sent no valid status");
    return (ssize_t)len;
}

ssize_t response_parse_body(struct response *response, char *data, size_t len, struct error *err)
{
    static const http_parser_settings callbacks = { .on_body = on_body,
                                                    .on_message_complete = on_end };
    response->body_end = data;
    size_t parsed = http_parser_execute(&response->parser, &callbacks, data, len);
    if (check(response, err) < 0)
        return -1;
    if (len == 0 && !response->is_complete)
        return error_set(err, ERR_BAD_REPLY, "The sandbox's server hung up in mid-reply");
    response->allows_another &= parsed == len && len > 0;
    return response->body_end - data;
}
