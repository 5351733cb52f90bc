/* The keys that the API derives from its one secret. Read-only once made. */
#pragma once

#include "core/secret.h"
#include "wire/ticket.h"

struct keyring {
    struct ticket_signer signer;
    uint8_t seal_key[32];
    uint8_t seal_key_id[4];
    uint8_t fingerprint_key[32];
};

/* `secret` is 64 hex digits. */
int keyring_init(struct keyring *keyring, const char *secret, struct error *err);

/* Encrypts a message. It opens only for the same `owner`, so rows cannot be swapped. */
struct bytes keyring_seal(const struct keyring *keyring, const char *owner,
                          const ProtobufCMessage *message, struct arena *arena);
void *keyring_open(const struct keyring *keyring, const char *owner, struct bytes stored,
                   const ProtobufCMessageDescriptor *type, struct arena *arena, struct error *err);

/* A keyed hash, for comparing data that may hold secrets weak enough to guess. */
struct bytes keyring_fingerprint(const struct keyring *keyring, struct bytes data,
                                 struct arena *arena);
