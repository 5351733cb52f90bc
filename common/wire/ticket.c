#include "wire/ticket.h"

#include <sodium.h>

#include "base/clock.h"
#include "base/text.h"
#include "wire/protocol.h"

void ticket_signer_init(struct ticket_signer *signer, const uint8_t seed[TICKET_SEED_LEN])
{
    crypto_sign_seed_keypair(signer->public_key, signer->secret_key, seed);
}

Stream__Open *ticket_sign(const struct ticket_signer *signer, Stream__Ticket *ticket,
                          struct arena *arena)
{
    ticket->expires_ms = clock_unix_ms() + TICKET_LIFE_MS;
    struct bytes packed = message_pack(arena, &ticket->base);
    uint8_t *signature = arena_alloc(arena, crypto_sign_BYTES);
    crypto_sign_detached(signature, NULL, packed.data, packed.len, signer->secret_key);

    Stream__Open *open = MESSAGE_NEW(arena, stream__open);
    open->version = STREAM_VERSION;
    open->ticket = (ProtobufCBinaryData){ packed.len, (uint8_t *)packed.data };
    open->signature = (ProtobufCBinaryData){ crypto_sign_BYTES, signature };
    return open;
}

static int check_envelope(const Stream__Open *open, const uint8_t *key, struct error *err)
{
    if (open->version != STREAM_VERSION)
        return error_set(err, ERR_UNSUPPORTED, "the node speaks stream version %d, not %u",
                         STREAM_VERSION, open->version);
    if (open->signature.len != crypto_sign_BYTES || open->ticket.len == 0 ||
        crypto_sign_verify_detached(open->signature.data, open->ticket.data, open->ticket.len, key))
        return error_set(err, ERR_INTERNAL, "the node does not accept the ticket's signature");
    return 0;
}

static int check_claims(const Stream__Ticket *ticket, const char *node_id, struct error *err)
{
    if (!text_equal(ticket->node_id, node_id))
        return error_set(err, ERR_INTERNAL, "the ticket is for another node");
    if (ticket->expires_ms < clock_unix_ms())
        return error_set(err, ERR_INTERNAL, "the ticket has expired: check the hosts' clocks");
    return 0;
}

const Stream__Ticket *ticket_verify(const Stream__Open *open, const uint8_t key[TICKET_KEY_LEN],
                                    const char *node_id, struct arena *arena, struct error *err)
{
    if (check_envelope(open, key, err) < 0)
        return NULL;
    struct bytes packed = { open->ticket.data, open->ticket.len };
    const Stream__Ticket *ticket = message_unpack(arena, &stream__ticket__descriptor, packed, err);
    return ticket && check_claims(ticket, node_id, err) == 0 ? ticket : NULL;
}
