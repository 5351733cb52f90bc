#include "agent/identity.h"

#include <inttypes.h>

#include "agent/record.h"
#include "agent/slots.h"
#include "base/text.h"
#include "record.pb-c.h"

int identity_load(int dir, struct identity *out, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct bytes packed;
    *out = (struct identity){ 0 };
    if (slots_read(dir, IDENTITY_FILE, &arena, &packed, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;

    const Record__Identity *stored =
        message_unpack(&arena, &record__identity__descriptor, packed, err);
    if (stored && stored->format > RECORD_FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "%s has format %u, and this version reads up to %d",
                         IDENTITY_FILE, stored->format, RECORD_FORMAT);
    if (!stored || stored->ticket_key.len != TICKET_KEY_LEN)
        return error_set(err, ERR_INTERNAL, "%s is damaged", IDENTITY_FILE);
    text_copy(out->cluster_id, sizeof out->cluster_id, stored->cluster_id);
    out->epoch = stored->epoch;
    memcpy(out->ticket_key, stored->ticket_key.data, TICKET_KEY_LEN);
    return 0;
}

static int save(int dir, struct identity *identity, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    Record__Identity stored = RECORD__IDENTITY__INIT;
    stored.format = RECORD_FORMAT;
    stored.cluster_id = identity->cluster_id;
    stored.epoch = identity->epoch;
    stored.ticket_key = (ProtobufCBinaryData){ TICKET_KEY_LEN, identity->ticket_key };
    return slots_write(dir, IDENTITY_FILE, message_pack(&arena, &stored.base), err);
}

static int take_hello(struct identity *identity, const Control__Request *request, struct error *err)
{
    if (text_is_empty(request->cluster_id) ||
        !text_copy(identity->cluster_id, sizeof identity->cluster_id, request->cluster_id))
        return error_set(err, ERR_INVALID, "cluster_id must have 1 to %zu bytes",
                         sizeof identity->cluster_id - 1);
    if (request->hello->ticket_key.len != TICKET_KEY_LEN)
        return error_set(err, ERR_INVALID, "ticket_key must have %d bytes", TICKET_KEY_LEN);
    memcpy(identity->ticket_key, request->hello->ticket_key.data, TICKET_KEY_LEN);
    return 0;
}

int identity_admit(int dir, struct identity *identity, const Control__Request *request,
                   struct error *err)
{
    bool is_hello = request->call_case == CONTROL__REQUEST__CALL_HELLO;
    bool is_new = text_is_empty(identity->cluster_id);
    if (is_new && !is_hello)
        return error_set(err, ERR_UNAVAILABLE, "the node belongs to no cluster until a Hello");
    if (!is_new && !text_equal(identity->cluster_id, request->cluster_id))
        return error_set(err, ERR_FORBIDDEN, "the node belongs to cluster %s, not to this one",
                         identity->cluster_id);
    if (request->epoch < identity->epoch)
        return error_set(err, ERR_FORBIDDEN,
                         "the node has seen scheduler epoch %" PRIu64 ", so refuses %" PRIu64,
                         identity->epoch, request->epoch);

    struct identity next = *identity;
    next.epoch = request->epoch;
    if (is_hello && take_hello(&next, request, err) < 0)
        return -1;
    bool has_changed = is_new || next.epoch != identity->epoch ||
                       memcmp(next.ticket_key, identity->ticket_key, TICKET_KEY_LEN) != 0;
    if (has_changed && save(dir, &next, err) < 0)
        return -1;
    *identity = next;
    return 0;
}
