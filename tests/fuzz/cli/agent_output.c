/* A handed-off agent's output: the same lines however it is cut up, and harmless once escaped. */
#include "fuzz.h"
#include "handoff/narrator.h"
#include "output.h"

static void note_line(void *transcript, const char *line)
{
    auto_buffer struct buffer shown = { 0 };
    output_escape(&shown, line);
    assert(!strchr(line, '\n') && utf8_is_valid(buffer_text(&shown), shown.len));
    for (size_t i = 0; i < shown.len; i++)
        assert((unsigned char)shown.data[i] >= ' ' && shown.data[i] != '\x7f');
    buffer_printf(transcript, "%s\n", line);
}

static struct buffer narrate(const struct agent *agent, struct bytes input, size_t step,
                             struct arena *arena)
{
    struct buffer transcript = { 0 };
    struct narrator narrator = { agent, &(struct audience){ note_line, &transcript } };
    while (input.len > 0) {
        struct bytes piece = take_bytes(&input, step, arena);
        assert(narrator_read(&narrator, piece.data, piece.len, &(struct error){ 0 }) == 0);
    }
    buffer_release(&narrator.pending);
    return transcript;
}

void fuzz(struct bytes input, struct arena *arena)
{
    uint8_t choice = take_byte(&input);
    const struct agent *agent = &agents[choice % 2];
    auto_buffer struct buffer whole = narrate(agent, input, SIZE_MAX, arena);
    auto_buffer struct buffer in_pieces = narrate(agent, input, 1 + choice / 2, arena);
    assert(holds(&whole, in_pieces.data, in_pieces.len));
}
