/* What is taken for a bulk frame is one for protobuf too, with the same data. */
#include "fuzz.h"
#include "guest.pb-c.h"
#include "wire/bulk.h"

static ProtobufCBinaryData unpacked_data(enum bulk_kind kind, struct bytes body,
                                         struct arena *arena)
{
    struct error err;
    if (kind == BULK_DATA) {
        const Guest__Reply *reply = message_unpack(arena, &guest__reply__descriptor, body, &err);
        assert(reply && reply->more && reply->result_case == GUEST__REPLY__RESULT_DATA);
        return reply->data;
    }
    const Guest__Request *request = message_unpack(arena, &guest__request__descriptor, body, &err);
    assert(request && request->call_case == GUEST__REQUEST__CALL_CHUNK && request->chunk->more);
    return request->chunk->data;
}

static bool is_bulk(enum bulk_kind kind, struct bytes frame, struct arena *arena)
{
    struct bytes body, data;
    if (frame_find(frame, FRAME_MAX_LEN, &body, &(struct error){ 0 }) <= 0 ||
        !bulk_find(kind, body, &data))
        return false;
    ProtobufCBinaryData expected = unpacked_data(kind, body, arena);
    assert(expected.len == data.len && (!data.len || !memcmp(expected.data, data.data, data.len)));
    return true;
}

void fuzz(struct bytes input, struct arena *arena)
{
    enum bulk_kind kind = take_byte(&input) & 1 ? BULK_DATA : BULK_CHUNK;
    is_bulk(kind, input, arena);

    struct bulk_head head = bulk_head(kind, input.len);
    auto_buffer struct buffer frame = { 0 };
    buffer_append(&frame, head.bytes, head.len);
    buffer_append(&frame, input.data, input.len);
    assert(is_bulk(kind, (struct bytes){ frame.data, frame.len }, arena));
}
