#include "envd/signature.h"

#include "base/encoding.h"
#include "base/id.h"
#include "base/text.h"

bool signature_decode(const char *text, uint8_t digest[DIGEST_LEN])
{
    const char *encoded = text_after(text, "v1_");
    if (!encoded)
        return false;
    /* A + that was not escaped has been read as a space. */
    auto_free char *mended = xstrdup(encoded);
    for (char *space = mended; (space = strchr(space, ' '));)
        *space = '+';

    auto_buffer struct buffer bytes = { 0 };
    if (!base64_decode(&bytes, mended, strlen(mended)) || bytes.len != DIGEST_LEN)
        return false;
    memcpy(digest, bytes.data, DIGEST_LEN);
    return true;
}

bool signature_matches(const struct signed_url *url, const char *token)
{
    auto_arena struct arena arena = { 0 };
    const char *text = arena_printf(&arena, "%s:%s:%s:%s%s%s", url->path ? url->path : "",
                                    url->operation, url->user ? url->user : "", token,
                                    url->expiry ? ":" : "", url->expiry ? url->expiry : "");
    struct bytes expected = digest_of(&arena, text);
    return secret_equal(expected.data, expected.len, url->digest, DIGEST_LEN);
}
