/* A server's reply in a sandbox: no header can split ours, and the body does not depend on cuts. */
#include "fuzz.h"
#include "preview/response.h"
#include "preview/rewrite.h"

static void check_headers(const struct response *response)
{
    assert(response->status >= 100 && response->status <= 999);
    for (size_t i = 0; i < response->headers.count; i++) {
        struct pair header = response->headers.items[i];
        if (rewrite_keeps_reply_header(&response->headers, header))
            assert(*header.key && !strpbrk(header.key, ":\r\n") && !strpbrk(header.value, "\r\n"));
    }
}

static bool parse(struct response response, struct bytes input, size_t step, struct buffer *body)
{
    struct error err = { 0 };
    ssize_t head_len = response_parse_head(&response, input, &err);
    if (!succeeds(head_len, &err) || head_len == 0)
        return false;
    assert((size_t)head_len <= input.len);
    check_headers(&response);

    take_bytes(&input, head_len, response.arena);
    while (!response.is_complete) {
        struct bytes piece = take_bytes(&input, step, response.arena);
        ssize_t len = response_parse_body(&response, (char *)piece.data, piece.len, &err);
        if (!succeeds(len, &err))
            return false;
        assert((size_t)len <= piece.len);
        buffer_append(body, piece.data, len);
    }
    assert(response.length == UINT64_MAX || body->len == response.length || body->len == 0);
    return true;
}

void fuzz(struct bytes input, struct arena *arena)
{
    uint8_t choice = take_byte(&input);
    const struct response response = { arena, .is_to_head = choice >= 0xf0 };
    auto_buffer struct buffer whole = { 0 };
    auto_buffer struct buffer in_pieces = { 0 };
    bool is_sound = parse(response, input, SIZE_MAX, &whole);
    assert(parse(response, input, 1 + choice % 16, &in_pieces) == is_sound);
    assert(!is_sound || holds(&whole, in_pieces.data, in_pieces.len));
}
