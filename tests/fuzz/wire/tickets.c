/* What opens a stream to a node: nothing passes unsigned, and no signed claim for another node. */
#include <sodium.h>

#include "fuzz.h"
#include "wire/frame.h"
#include "wire/protocol.h"
#include "wire/ticket.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct ticket_signer signer;
    ticket_signer_init(&signer, (const uint8_t[TICKET_SEED_LEN]){ 1 });
    struct error err = { 0 };

    const Stream__Open *forged = frame_receive(socket_of(input, arena), &stream__open__descriptor,
                                               2 * KIB, arena, NO_DEADLINE, &err);
    assert(!forged || !ticket_verify(forged, signer.public_key, "node", arena, &err));
    succeeds(-1, &err);

    uint8_t signature[crypto_sign_BYTES];
    crypto_sign_detached(signature, NULL, input.data, input.len, signer.secret_key);
    Stream__Open open = STREAM__OPEN__INIT;
    open.version = STREAM_VERSION;
    open.ticket = (ProtobufCBinaryData){ input.len, (uint8_t *)input.data };
    open.signature = (ProtobufCBinaryData){ sizeof signature, signature };
    const Stream__Ticket *ticket = ticket_verify(&open, signer.public_key, "node", arena, &err);
    assert(!ticket || (text_equal(ticket->node_id, "node") && ticket->expires_ms > 0));
}
