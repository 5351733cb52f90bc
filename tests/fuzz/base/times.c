/* Times and durations: what is read is written and read again as the same. */
#include <inttypes.h>

#include "base/clock.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = take_text(&input, arena);
    struct error err = { 0 };
    int64_t value, again;

    if (succeeds(time_parse(text, &value, &err), &err)) {
        assert(time_parse(time_format(value).text, &again, &err) == 0);
        assert(again == value);
    }
    if (succeeds(duration_parse(text, &value, &err), &err)) {
        assert(value >= 0);
        assert(deadline_in(value) >= value);
        const char *in_days =
            arena_printf(arena, "%" PRId64 "d%" PRId64 "ms", value / 86400000, value % 86400000);
        assert(duration_parse(in_days, &again, &err) < 0 || again == value);
    }
}
