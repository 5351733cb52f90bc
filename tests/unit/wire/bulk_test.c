#include <criterion/criterion.h>

#include "guest.pb-c.h"
#include "wire/bulk.h"
#include "wire/guest.h"

TestSuite(bulk, .timeout = 10);

static const size_t lengths[] = { 1, 121, 122, 127, 128, 16383, 16384, 65537, GUEST_DATA_MAX };

static struct bytes body_of(enum bulk_kind kind, size_t len, struct buffer *frame)
{
    struct bulk_head head = bulk_head(kind, len);
    buffer_append(frame, head.bytes, head.len);
    for (size_t i = 0; i < len; i++)
        buffer_append(frame, &(char){ (char)(i % 251) }, 1);

    struct bytes body;
    struct error err;
    cr_assert_eq(frame_find((struct bytes){ frame->data, frame->len }, SIZE_MAX, &body, &err), 1);
    cr_assert_eq(FRAME_HEADER_LEN + body.len, frame->len);
    return body;
}

static void expect_found(enum bulk_kind kind, struct bytes body, ProtobufCBinaryData unpacked)
{
    struct bytes data;
    cr_expect_not(bulk_find(kind == BULK_DATA ? BULK_CHUNK : BULK_DATA, body, &data));
    cr_expect_not(bulk_find(kind, (struct bytes){ body.data, body.len - 1 }, &data));
    cr_assert(bulk_find(kind, body, &data));
    cr_assert_eq(data.len, unpacked.len);
    cr_expect_arr_eq(data.data, unpacked.data, data.len);
}

Test(bulk, a_peer_that_only_knows_protobuf_reads_the_same_bytes)
{
    for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
        auto_arena struct arena arena = { 0 };
        auto_buffer struct buffer up = { 0 }, down = { 0 };
        struct error err;

        struct bytes body = body_of(BULK_CHUNK, lengths[i], &up);
        Guest__Request *request = message_unpack(&arena, &guest__request__descriptor, body, &err);
        cr_assert(request && request->call_case == GUEST__REQUEST__CALL_CHUNK);
        cr_expect(request->chunk->more && request->chunk->data.len == lengths[i]);
        expect_found(BULK_CHUNK, body, request->chunk->data);

        body = body_of(BULK_DATA, lengths[i], &down);
        Guest__Reply *reply = message_unpack(&arena, &guest__reply__descriptor, body, &err);
        cr_assert(reply && reply->result_case == GUEST__REPLY__RESULT_DATA);
        cr_expect(reply->more && reply->data.len == lengths[i]);
        expect_found(BULK_DATA, body, reply->data);
    }
}

Test(bulk, a_read_stops_just_past_a_large_frame)
{
    struct bulk_head head = bulk_head(BULK_DATA, 1000);
    cr_expect_eq(frame_read_size((struct bytes){ head.bytes, 3 }, 100, 5000), 100);
    cr_expect_eq(frame_read_size((struct bytes){ head.bytes, head.len }, 100, 5000), 1004);
    cr_expect_eq(frame_read_size((struct bytes){ head.bytes, head.len }, 100, 500), 500);
    cr_expect_eq(frame_read_size((struct bytes){ head.bytes, head.len }, 2000, 5000), 2000);
}
