/* Server-sent events: the same ones, however the stream is cut up. */
#include "fuzz.h"
#include "mcp/events.h"

static struct buffer read_events(struct bytes input, size_t step, struct arena *arena)
{
    struct buffer transcript = { 0 };
    auto_events struct events events = { 0 };
    while (input.len > 0) {
        struct bytes piece = take_bytes(&input, step, arena);
        buffer_append(&events.pending, piece.data, piece.len);
        while (events_next(&events)) {
            assert(events.data.len > 0);
            buffer_append(&transcript, events.data.data, events.data.len + 1);
        }
    }
    return transcript;
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = 1 + take_byte(&input) % 16;
    auto_buffer struct buffer whole = read_events(input, SIZE_MAX, arena);
    auto_buffer struct buffer in_pieces = read_events(input, step, arena);
    assert(holds(&whole, in_pieces.data, in_pieces.len));
}
