/* The reply that opens a tunnel: the same however it is cut up, and what follows it is kept. */
#include "client/http.h"
#include "client/tunnel.h"
#include "fuzz.h"

static const char *read_reply(struct bytes input, size_t step, struct arena *arena)
{
    auto_buffer struct buffer reply = { 0 };
    const char *start = input.data;
    long status;
    size_t body_len;
    while (!tunnel_take_head(&reply, &status, &body_len)) {
        if (input.len == 0)
            return "cut short";
        struct bytes piece = take_bytes(&input, step, arena);
        buffer_append(&reply, piece.data, piece.len);
    }
    const char *rest = (const char *)input.data - reply.len;
    assert(rest - start >= 4 && memcmp(rest - 4, "\r\n\r\n", 4) == 0);
    assert(holds(&reply, rest, reply.len));

    struct error err = { 0 };
    assert(!succeeds(http_refusal(status, &reply, &err), &err) && err.code != ERR_INVALID);
    return arena_printf(arena, "%ld %zu %td", status, body_len, rest - start);
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = 16 + take_byte(&input) % 16;
    assert(text_equal(read_reply(input, SIZE_MAX, arena), read_reply(input, step, arena)));
}
