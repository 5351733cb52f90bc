#include "wire/bulk.h"

#include <assert.h>
#include <string.h>

#include "wire/guest.h"

#define FLAG_TAG(field) ((field) << 3)
#define BYTES_TAG(field) ((field) << 3 | 2)
/* Always three bytes, so that a head has one length. */
#define VARINT(n) (uint8_t)((n) | 0x80), (uint8_t)((n) >> 7 | 0x80), (uint8_t)((n) >> 14)
#define BIG_ENDIAN_32(n) 0, (uint8_t)((n) >> 16), (uint8_t)((n) >> 8), (uint8_t)(n)

struct bulk_head bulk_head(enum bulk_kind kind, size_t data_len)
{
    assert(data_len <= GUEST_DATA_MAX);
    size_t inner_len = 6 + data_len;
    if (kind == BULK_DATA)
        return (struct bulk_head){
            { BIG_ENDIAN_32(inner_len), FLAG_TAG(1), true, BYTES_TAG(10), VARINT(data_len) },
            FRAME_HEADER_LEN + 6,
        };
    return (struct bulk_head){
        { BIG_ENDIAN_32(4 + inner_len), BYTES_TAG(4), VARINT(inner_len), FLAG_TAG(2), true,
          BYTES_TAG(1), VARINT(data_len) },
        FRAME_HEADER_LEN + 10,
    };
}

bool bulk_find(enum bulk_kind kind, struct bytes body, struct bytes *data)
{
    size_t prefix_len = bulk_head(kind, 0).len - FRAME_HEADER_LEN;
    if (body.len < prefix_len || body.len - prefix_len > GUEST_DATA_MAX)
        return false;
    struct bulk_head head = bulk_head(kind, body.len - prefix_len);
    if (memcmp(body.data, head.bytes + FRAME_HEADER_LEN, prefix_len) != 0)
        return false;
    *data = bytes_after(body, prefix_len);
    return true;
}
