/* Values as people write them: a size is rounded up, and the same in any unit. */
#include "base/written.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    auto_buffer struct buffer file = { 0 };
    written_append(&file, input);
    assert(file.len <= input.len);

    const char *given = take_text(&input, arena);
    const char *text = written_value(arena_strdup(arena, given));
    assert(strstr(given, text));

    struct error err = { 0 };
    int64_t bytes, mebibytes, number;
    if (!succeeds(written_size(text, MIB, &mebibytes, &err), &err))
        return;
    assert(mebibytes >= 0);
    if (text_to_int(text, &number))
        assert(mebibytes == number);
    else if (strpbrk(text, "bBkKmMgGtT") && written_size(text, 1, &bytes, &err) == 0)
        assert(mebibytes == howmany(bytes, (int64_t)MIB));
}
