/* Requests, a NUL and replies. However they are cut up, the same hosts get the same bytes. */
#include "egress/gate.h"
#include "fuzz.h"

/* Notes where each name begins, and at last how much got through. */
static void send_requests(struct gate *gate, struct bytes stream, size_t step, struct buffer *notes)
{
    struct domain last = { "" };
    size_t cleared = 0;
    ssize_t len = 0;
    for (size_t arrived = 0; arrived < stream.len && len != GATE_REFUSED;) {
        arrived = MIN(arrived + step, stream.len);
        const struct bytes so_far = { stream.data, arrived };
        while ((len = gate_clear(gate, bytes_after(so_far, cleared))) > 0) {
            assert(*gate->name.text && (size_t)len <= arrived - cleared);
            if (!text_equal(last.text, gate->name.text))
                buffer_printf(notes, "%s@%zu ", (last = gate->name).text, cleared);
            cleared += (size_t)len;
        }
    }
    buffer_printf(notes, "%zu", cleared);
}

static void send_replies(struct gate *gate, struct bytes stream, size_t step)
{
    for (size_t at = 0; at < stream.len; at += step)
        gate_observe(gate,
                     (struct bytes){ bytes_after(stream, at).data, MIN(step, stream.len - at) });
}

void fuzz(struct bytes input, struct arena *arena)
{
    size_t step = take_byte(&input) % 64 + 1;
    struct bytes requests = take_bytes(&input, strnlen(input.data, input.len), arena);
    take_byte(&input);

    struct gate whole, cut;
    auto_buffer struct buffer whole_notes = { 0 }, cut_notes = { 0 };
    gate_init(&whole, GATE_HTTP_HEAD);
    gate_init(&cut, GATE_HTTP_HEAD);
    send_requests(&whole, requests, SIZE_MAX, &whole_notes);
    send_requests(&cut, requests, step, &cut_notes);
    assert(text_equal(whole_notes.data, cut_notes.data));

    /* Only the server's word ends the checks. */
    assert(cut.state != GATE_OPAQUE);
    send_replies(&cut, input, step);
    assert(cut.state != GATE_OPAQUE || memmem(input.data, input.len, "101", strlen("101")));
}
