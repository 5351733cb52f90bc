/* Stream tickets. The API signs them with Ed25519; nodes hold only the public key. */
#pragma once

#include "stream.pb-c.h"
#include "wire/message.h"

#define TICKET_SEED_LEN 32
#define TICKET_KEY_LEN 32
/* Long enough to forgive clocks that differ by seconds. */
#define TICKET_LIFE_MS 60000

struct ticket_signer {
    uint8_t public_key[TICKET_KEY_LEN];
    uint8_t secret_key[64];
};

void ticket_signer_init(struct ticket_signer *signer, const uint8_t seed[TICKET_SEED_LEN]);
/* Sets the ticket's expiry and returns an Open that carries it, in `arena`. */
Stream__Open *ticket_sign(const struct ticket_signer *signer, Stream__Ticket *ticket,
                          struct arena *arena);
/* Checks version, signature, node and expiry. The ticket lives in `arena`. */
const Stream__Ticket *ticket_verify(const Stream__Open *open, const uint8_t key[TICKET_KEY_LEN],
                                    const char *node_id, struct arena *arena, struct error *err);
