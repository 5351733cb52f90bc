#include "mcp/events.h"

#include <criterion/criterion.h>

Test(events, are_the_same_however_the_stream_is_cut)
{
    static const char stream[] =
        ": alive\n\nevent: message\r\ndata: {\"a\":\r\ndata:1}\r\n\r\n"
        "data: second\n\ndata: unfinished\n";
    for (size_t step = 1; step < sizeof stream; step++) {
        auto_events struct events events = { 0 };
        auto_buffer struct buffer seen = { 0 };
        for (size_t at = 0; at < sizeof stream - 1; at += step) {
            buffer_append(&events.pending, stream + at, MIN(step, sizeof stream - 1 - at));
            while (events_next(&events))
                buffer_printf(&seen, "<%s>", events.data.data);
        }
        cr_expect_str_eq(buffer_text(&seen), "<{\"a\":\n1}><second>", "in steps of %zu", step);
    }
}
