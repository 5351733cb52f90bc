/* Range, the parameters of a media type, Basic credentials and a signed URL's signature. */
#include "base/encoding.h"
#include "envd/media.h"
#include "envd/signature.h"
#include "fuzz.h"
#include "http/request.h"

static const char *quoted(const char *text, struct arena *arena)
{
    auto_buffer struct buffer out = { 0 };
    for (const char *at = text; *at; at++)
        buffer_printf(&out, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    return arena_printf(arena, "form-data; other=\"name=1;\"; name=\"%s\"", buffer_text(&out));
}

static void check_basic(const char *value, struct arena *arena)
{
    struct pair first, again;
    if (basic_parse(arena, value, &first) <= 0)
        return;
    const char *plain = arena_printf(arena, "%s:%s", first.key, first.value);
    auto_buffer struct buffer header = { 0 };
    buffer_puts(&header, "Basic ");
    base64_encode(&header, plain, strlen(plain));
    assert(basic_parse(arena, header.data, &again) == 1);
    assert(text_equal(again.key, first.key) && text_equal(again.value, first.value));
}

void fuzz(struct bytes input, struct arena *arena)
{
    const char *value = take_text(&input, arena);
    struct file_range range;
    if (range_parse(value, &range))
        assert(range.offset >= 0 ? range.length <= (uint64_t)INT64_MAX + 1 - range.offset
                                 : range.length == 0);

    const char *name = media_parameter(arena, value, "name");
    assert(!name || strlen(name) < strlen(value));
    assert(text_equal(media_parameter(arena, quoted(value, arena), "name"), value));
    assert(!media_is(value, "a/b") || strlen(value) >= 3);

    check_basic(value, arena);

    uint8_t digest[DIGEST_LEN];
    assert(!signature_decode(value, digest) || strlen(value) > DIGEST_LEN);
}
