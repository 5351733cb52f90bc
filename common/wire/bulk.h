/*
 * The frames that carry the body of a large file, laid out by hand so that their bytes can be sent
 * from, and used in, the place where they lie. They are valid protobuf: a peer that does not look
 * for them reads them as any other frame, and one that does must still read any other.
 */
#pragma once

#include "wire/frame.h"

enum bulk_kind {
    BULK_CHUNK, /* Request { chunk { more: true, data } } */
    BULK_DATA,  /* Reply { more: true, data } */
};

/* All of a frame that comes before the data. */
struct bulk_head {
    uint8_t bytes[FRAME_HEADER_LEN + 10];
    size_t len;
};

/* For at most GUEST_DATA_MAX bytes. */
struct bulk_head bulk_head(enum bulk_kind kind, size_t data_len);
/* If `body`, as frame_find gives it, is of such a frame, points `data` into it. */
bool bulk_find(enum bulk_kind kind, struct bytes body, struct bytes *data);
