/* Base64, hex, percent escapes and UTF-8, each there and back. */
#include "base/encoding.h"
#include "fuzz.h"

typedef void encoder(struct buffer *out, const void *data, size_t len);
typedef bool decoder(struct buffer *out, const char *text, size_t len);

static void check_bytes(encoder *encode, decoder *decode, struct bytes input)
{
    auto_buffer struct buffer text = { 0 };
    auto_buffer struct buffer back = { 0 };
    encode(&text, input.data, input.len);
    assert(decode(&back, buffer_text(&text), text.len) && holds(&back, input.data, input.len));

    auto_buffer struct buffer decoded = { 0 };
    decode(&decoded, input.data, input.len);
    assert(decoded.len <= input.len);
}

static void check_percent(struct bytes input, struct arena *arena)
{
    auto_buffer struct buffer decoded = { 0 };
    percent_decode(&decoded, input.data, input.len, true);

    const char *plain = take_text(&input, arena);
    auto_buffer struct buffer text = { 0 };
    auto_buffer struct buffer back = { 0 };
    percent_encode(&text, plain);
    assert(!strpbrk(buffer_text(&text), "&=/?#+ \r\n"));
    assert(percent_decode(&back, buffer_text(&text), text.len, true));
    assert(holds(&back, plain, strlen(plain)));
}

static void check_utf8(struct bytes input)
{
    auto_buffer struct buffer repaired = { 0 };
    utf8_repair(&repaired, input.data, input.len);
    assert(utf8_is_valid(buffer_text(&repaired), repaired.len));
    assert(utf8_is_valid(input.data, input.len) == holds(&repaired, input.data, input.len));
    for (size_t len = 0; len <= MIN(repaired.len, 16); len++)
        assert(utf8_is_valid(buffer_text(&repaired), utf8_whole_len(buffer_text(&repaired), len)));
    assert(input.len - utf8_whole_len(input.data, input.len) < 4);
}

void fuzz(struct bytes input, struct arena *arena)
{
    check_bytes(base64_encode, base64_decode, input);
    check_bytes(hex_encode, hex_decode, input);
    check_percent(input, arena);
    check_utf8(input);
}
