#include "core/keyring.h"

#include <sodium.h>
#include <string.h>

enum subkey {
    SUBKEY_TICKET = 1,
    SUBKEY_SEAL = 2,
    SUBKEY_SEAL_ID = 3,
    SUBKEY_FINGERPRINT = 4,
};

/* The stored form. The key id leaves room for a second key while one is being replaced. */
struct sealed {
    uint8_t key_id[4];
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    uint8_t ciphertext[];
};

#define SEAL_OVERHEAD (sizeof(struct sealed) + crypto_aead_xchacha20poly1305_ietf_ABYTES)

static void derive(uint8_t out[32], enum subkey subkey, const uint8_t *master)
{
    crypto_kdf_derive_from_key(out, 32, subkey, "paddock1", master);
}

int keyring_init(struct keyring *keyring, const char *secret, struct error *err)
{
    if (sodium_init() < 0)
        return error_set(err, ERR_INTERNAL, "libsodium failed to start");

    uint8_t master[crypto_kdf_KEYBYTES], derived[32];
    size_t len;
    if (sodium_hex2bin(master, sizeof master, secret, strlen(secret), NULL, &len, NULL) < 0 ||
        len != sizeof master)
        return error_set(err, ERR_INVALID, "--secret must be 64 hex digits (openssl rand -hex 32)");

    derive(keyring->seal_key, SUBKEY_SEAL, master);
    derive(keyring->fingerprint_key, SUBKEY_FINGERPRINT, master);
    derive(derived, SUBKEY_SEAL_ID, master);
    memcpy(keyring->seal_key_id, derived, sizeof keyring->seal_key_id);
    derive(derived, SUBKEY_TICKET, master);
    ticket_signer_init(&keyring->signer, derived);

    sodium_memzero(master, sizeof master);
    sodium_memzero(derived, sizeof derived);
    return 0;
}

struct bytes keyring_seal(const struct keyring *keyring, const char *owner,
                          const ProtobufCMessage *message, struct arena *arena)
{
    struct bytes plain = message_pack(arena, message);
    struct sealed *sealed = arena_alloc(arena, SEAL_OVERHEAD + plain.len);
    memcpy(sealed->key_id, keyring->seal_key_id, sizeof sealed->key_id);
    randombytes_buf(sealed->nonce, sizeof sealed->nonce);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed->ciphertext, NULL, plain.data, plain.len,
                                               (const uint8_t *)owner, strlen(owner), NULL,
                                               sealed->nonce, keyring->seal_key);
    return (struct bytes){ sealed, SEAL_OVERHEAD + plain.len };
}

void *keyring_open(const struct keyring *keyring, const char *owner, struct bytes stored,
                   const ProtobufCMessageDescriptor *type, struct arena *arena, struct error *err)
{
    const struct sealed *sealed = stored.data;
    if (stored.len < SEAL_OVERHEAD ||
        memcmp(sealed->key_id, keyring->seal_key_id, sizeof sealed->key_id) != 0) {
        error_format(err, ERR_INTERNAL, "the settings of %s were sealed with another secret",
                     owner);
        return NULL;
    }

    size_t len = stored.len - SEAL_OVERHEAD;
    uint8_t *plain = arena_alloc(arena, len);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            plain, NULL, NULL, sealed->ciphertext, stored.len - sizeof *sealed,
            (const uint8_t *)owner, strlen(owner), sealed->nonce, keyring->seal_key) < 0) {
        error_format(err, ERR_INTERNAL, "the stored settings of %s are damaged", owner);
        return NULL;
    }
    return message_unpack(arena, type, (struct bytes){ plain, len }, err);
}

struct bytes keyring_fingerprint(const struct keyring *keyring, struct bytes data,
                                 struct arena *arena)
{
    uint8_t *digest = arena_alloc(arena, DIGEST_LEN);
    crypto_generichash(digest, DIGEST_LEN, data.data, data.len, keyring->fingerprint_key,
                       sizeof keyring->fingerprint_key);
    return (struct bytes){ digest, DIGEST_LEN };
}
