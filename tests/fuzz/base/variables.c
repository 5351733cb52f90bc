/* $NAME in a Dockerfile's text. */
#include "base/variables.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const struct variables known = { (char *[]){ "A=a", "EMPTY=", "LOOP=$LOOP" }, 3,
                                     .keeps_unknown = take_byte(&input) & 1 };
    const char *text = take_text(&input, arena);
    auto_buffer struct buffer out = { 0 };
    struct error err = { 0 };
    bool is_sound = succeeds(variables_expand(&known, text, &out, &err), &err);

    assert(out.len <= strlen(text)); /* no value here is longer than its mention */
    assert(strchr(text, '$') || (is_sound && holds(&out, text, strlen(text))));
}
