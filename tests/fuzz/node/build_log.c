/* What a build's command prints: its lines cannot steer a terminal, however the output is cut up.
 */
#include "build/transcript.h"
#include "fuzz.h"

static void read_tail(struct bytes output, size_t step, struct arena *arena, struct buffer *tail)
{
    auto_transcript struct transcript transcript = { 0 };
    while (output.len)
        transcript_print(&transcript, 0, take_bytes(&output, step, arena));
    transcript_tail(&transcript, tail);
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = take_byte(&input) + 1;
    auto_buffer struct buffer whole = { 0 }, pieced = { 0 };
    read_tail(input, input.len, arena, &whole);
    read_tail(input, step, arena, &pieced);
    assert(holds(&pieced, whole.data, whole.len));

    assert(utf8_is_valid(buffer_text(&whole), whole.len));
    for (const unsigned char *at = (const unsigned char *)buffer_text(&whole); *at; at++)
        assert((*at >= ' ' || *at == '\t' || *at == '\n') && *at != 0x7f &&
               (at[0] != 0xc2 || at[1] >= 0xa0));
}
