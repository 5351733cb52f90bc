/* A packed upload is whole or not, and holds the same, however it is cut up. */
#include "envd/gunzip.h"
#include "fuzz.h"

static int keep(void *out, const char *data, size_t len, UNUSED struct error *err)
{
    buffer_append(out, data, len);
    return 0;
}

static int finish(UNUSED void *out, UNUSED struct request *req, UNUSED struct error *err)
{
    return 0;
}

static bool unpack(struct bytes body, size_t step, struct buffer *out, struct arena *arena)
{
    struct upload upload = gunzip_upload(arena, (struct upload){ keep, finish, out });
    struct error err = { 0 };
    while (body.len > 0) {
        struct bytes piece = take_bytes(&body, step, arena);
        if (!succeeds(upload.write(upload.context, piece.data, piece.len, &err), &err))
            return false;
    }
    return succeeds(upload.finish(upload.context, NULL, &err), &err);
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = 1 + take_byte(&input) % 32;
    auto_buffer struct buffer whole = { 0 };
    auto_buffer struct buffer in_pieces = { 0 };
    bool is_sound = unpack(input, SIZE_MAX, &whole, arena);
    assert(unpack(input, step, &in_pieces, arena) == is_sound);
    assert(!is_sound || holds(&whole, in_pieces.data, in_pieces.len));
}
