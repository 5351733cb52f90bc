/* A sandbox's HTTP request. If we let it through, http-parser sees the same host and length. */
#include <http_parser.h>
#include <strings.h>

#include "egress/request.h"
#include "fuzz.h"

struct opinion {
    bool is_at_host, is_complete, is_chunked;
    size_t hosts;
    struct bytes host;
    uint64_t body_len;
};

static int on_name(http_parser *parser, const char *text, size_t len)
{
    struct opinion *opinion = parser->data;
    opinion->is_at_host = len == 4 && strncasecmp(text, "Host", len) == 0;
    opinion->hosts += opinion->is_at_host;
    return 0;
}

static int on_value(http_parser *parser, const char *text, size_t len)
{
    struct opinion *opinion = parser->data;
    if (opinion->is_at_host)
        opinion->host = (struct bytes){ text, len };
    return 0;
}

static int on_head(http_parser *parser)
{
    struct opinion *opinion = parser->data;
    opinion->is_complete = true;
    opinion->is_chunked = parser->flags & F_CHUNKED;
    opinion->body_len = parser->flags & F_CONTENTLENGTH ? parser->content_length : 0;
    return 0;
}

static void check_head(struct bytes head, struct arena *arena)
{
    struct request_head ours;
    if (!request_parse_head(head, &ours))
        return;

    static const http_parser_settings callbacks = { .on_header_field = on_name,
                                                    .on_header_value = on_value,
                                                    .on_headers_complete = on_head };
    struct opinion theirs = { 0 };
    http_parser parser = { .data = &theirs };
    http_parser_init(&parser, HTTP_REQUEST);
    http_parser_execute(&parser, &callbacks, head.data, head.len);
    if (!theirs.is_complete)
        return;

    const char *host = take_text(&theirs.host, arena);
    struct domain name;
    assert(theirs.hosts == 1 && domain_parse(host, strcspn(host, ": \t"), &name));
    assert(text_equal(name.text, ours.host.text));
    assert(theirs.is_chunked == ours.is_chunked && theirs.body_len == ours.body_len);
}

/* As the gate cuts it: up to the first `ending`. */
static struct bytes through(struct bytes input, const char *ending, struct arena *arena)
{
    const char *end = memmem(input.data, input.len, ending, strlen(ending));
    return take_bytes(&input, end ? end + strlen(ending) - (const char *)input.data : 0, arena);
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct bytes head = through(input, "\r\n\r\n", arena), line = through(input, "\r\n", arena);
    if (head.len > 0)
        check_head(head, arena);

    uint64_t size;
    if (line.len > 0 && request_parse_chunk_size(line, &size))
        assert(size <= INT64_MAX && !memchr(line.data, '\n', line.len - 1));
    if (line.len > 0 && request_is_trailer(line))
        assert(!memchr(line.data, '\n', line.len - 1));
}
