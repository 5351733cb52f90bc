/* A Connect stream as the client reads it: the same messages, however it is cut up. */
#include "client/connect.h"
#include "fuzz.h"

static struct buffer read_stream(struct bytes input, size_t step, struct arena *arena)
{
    struct buffer transcript = { 0 };
    struct connect_reader reader = { 0 };
    struct error err = { 0 };
    for (int found = 0; found > 0 || (found == 0 && input.len > 0 && !reader.ended);) {
        struct bytes piece = take_bytes(&input, step, arena);
        buffer_append(&reader.pending, piece.data, piece.len);
        auto_json json_t *message = NULL;
        found = connect_next(&reader, &message, &err);
        if (found > 0)
            connect_frame(&transcript, message);
    }
    buffer_printf(&transcript, "%d %d %s", reader.ended, err.code, err.message);
    buffer_release(&reader.pending);
    return transcript;
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = 1 + take_byte(&input) % 16;
    auto_buffer struct buffer whole = read_stream(input, SIZE_MAX, arena);
    auto_buffer struct buffer in_pieces = read_stream(input, step, arena);
    assert(holds(&whole, in_pieces.data, in_pieces.len));
}
