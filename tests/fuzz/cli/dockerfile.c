/* A Dockerfile gives steps that the API can take, the same with Windows' line ends. */
#include "dockerfile/dockerfile.h"
#include "base/written.h"
#include "fuzz.h"

static bool parse(struct bytes file, struct arena *arena, struct dockerfile *out)
{
    auto_buffer struct buffer read = { 0 };
    written_append(&read, file);
    struct bytes text = { buffer_text(&read), read.len };
    struct error err = { 0 };
    int result =
        dockerfile_parse("Dockerfile", text, &(struct setting_list){ 0 }, arena, out, &err);
    assert(result == 0 || text_after(err.message, "Dockerfile"));
    return succeeds(result, &err);
}

static void check_steps(const json_t *steps)
{
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i), *args = json_object_get(step, "args");
        assert(json_is_string(json_object_get(step, "type")) && json_array_size(args) > 0);
        assert(json_integer_value(json_object_get(step, "line")) > 0);
        for (size_t at = 0; at < json_array_size(args); at++)
            assert(json_is_string(json_array_get(args, at)));
    }
}

void fuzz(struct bytes input, struct arena *arena)
{
    auto_dockerfile struct dockerfile plain = { 0 };
    if (!parse(input, arena, &plain))
        return;
    assert(*plain.base);
    check_steps(plain.steps);
    if (memchr(input.data, '\r', input.len))
        return;

    auto_buffer struct buffer text = { 0 };
    while (input.len > 0)
        buffer_printf(&text, "%s\r\n", take_line(&input, arena));
    auto_dockerfile struct dockerfile windows = { 0 };
    assert(parse((struct bytes){ text.data, text.len }, arena, &windows));
    assert(text_equal(plain.base, windows.base) && json_equal(plain.steps, windows.steps));
}
