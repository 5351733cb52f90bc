/* The node's records and journal on disk: a write that is cut short or altered is not believed. */
#include "agent/seal.h"
#include "fuzz.h"

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    uint64_t number;
    struct bytes content;
    if (seal_open(input, &number, &content))
        assert(SEAL_OVERHEAD + content.len <= input.len);

    size_t place = take_byte(&input);
    uint8_t harm = take_byte(&input);
    auto_buffer struct buffer sealed = { 0 };
    seal_append(&sealed, harm, input);
    assert(!seal_open((struct bytes){ sealed.data, place % sealed.len }, &number, &content));

    ((uint8_t *)sealed.data)[place % sealed.len] ^= harm;
    assert(seal_open((struct bytes){ sealed.data, sealed.len }, &number, &content) == !harm);
    assert(harm || (content.len == input.len && memcmp(content.data, input.data, input.len) == 0));
}
