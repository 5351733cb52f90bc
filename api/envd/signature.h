/* The signatures that the E2B SDKs put on download and upload URLs. */
#pragma once

#include "core/keyring.h"

/* The texts are as the URL has them, NULL if absent. */
struct signed_url {
    const char *path, *operation, *user, *expiry;
    uint8_t digest[DIGEST_LEN];
};

/* `v1_` and the digest in base64. */
bool signature_decode(const char *text, uint8_t digest[DIGEST_LEN]);
bool signature_matches(const struct signed_url *url, const char *token);
