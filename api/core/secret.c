#include "core/secret.h"

#include <sodium.h>
#include <string.h>

#include "base/id.h"

char *secret_new(struct arena *arena, const char *prefix, size_t digits)
{
    char *secret = arena_alloc(arena, strlen(prefix) + digits + 1);
    random_hex(stpcpy(secret, prefix), digits);
    return secret;
}

struct bytes digest_of(struct arena *arena, const char *text)
{
    uint8_t *digest = arena_alloc(arena, DIGEST_LEN);
    crypto_hash_sha256(digest, (const uint8_t *)text, strlen(text));
    return (struct bytes){ digest, DIGEST_LEN };
}
