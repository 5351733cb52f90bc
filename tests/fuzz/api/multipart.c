/* A Content-Type, then a form: its parts are the same however the body is cut up. */
#include "envd/multipart.h"
#include "fuzz.h"

struct transcript {
    struct buffer text;
    bool is_in_part;
};

static int begin(void *context, const char *name, const char *filename, UNUSED struct error *err)
{
    struct transcript *transcript = context;
    assert(!transcript->is_in_part);
    transcript->is_in_part = true;
    buffer_printf(&transcript->text, "<%s|%s>", name, filename ?: "-");
    return 0;
}

static int take_content(void *context, const char *data, size_t len, UNUSED struct error *err)
{
    struct transcript *transcript = context;
    assert(transcript->is_in_part && len > 0);
    buffer_append(&transcript->text, data, len);
    return 0;
}

static int end(void *context, UNUSED struct error *err)
{
    struct transcript *transcript = context;
    assert(transcript->is_in_part);
    transcript->is_in_part = false;
    buffer_puts(&transcript->text, "</>");
    return 0;
}

static struct buffer parse(const char *type, struct bytes body, size_t step, struct arena *arena)
{
    struct transcript transcript = { 0 };
    struct error err = { 0 };
    struct multipart *parser = multipart_new(
        arena, type, (struct part_handler){ begin, take_content, end, &transcript }, &err);
    int result = parser ? 0 : -1;
    while (result == 0 && body.len > 0) {
        struct bytes piece = take_bytes(&body, step, arena);
        result = multipart_write(parser, piece.data, piece.len, &err);
    }
    if (succeeds(result < 0 ? -1 : multipart_finish(parser, &err), &err))
        assert(!transcript.is_in_part);
    buffer_puts(&transcript.text, err.message);
    return transcript.text;
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = 1 + take_byte(&input) % 32;
    const char *type = take_line(&input, arena);
    auto_buffer struct buffer whole = parse(type, input, SIZE_MAX, arena);
    auto_buffer struct buffer in_pieces = parse(type, input, step, arena);
    assert(holds(&whole, in_pieces.data, in_pieces.len));
}
