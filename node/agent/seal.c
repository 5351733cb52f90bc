#include "agent/seal.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

/* Big-endian. The checksum covers all that follows it, up to the end of the content. */
struct header {
    uint8_t checksum[16];
    uint64_t number;
    uint32_t len;
} __attribute__((packed));

_Static_assert(sizeof(struct header) == SEAL_OVERHEAD, "the header is a stored format");

static void compute_checksum(const uint8_t *seal, size_t content_len, uint8_t out[16])
{
    size_t skipped = offsetof(struct header, number);
    crypto_generichash(out, 16, seal + skipped, SEAL_OVERHEAD - skipped + content_len, NULL, 0);
}

void seal_append(struct buffer *out, uint64_t number, struct bytes content)
{
    size_t start = out->len;
    struct header header = { .number = htobe64(number), .len = htobe32(content.len) };
    buffer_append(out, &header, sizeof header);
    buffer_append(out, content.data, content.len);
    uint8_t *seal = (uint8_t *)out->data + start;
    compute_checksum(seal, content.len, seal);
}

bool seal_open(struct bytes input, uint64_t *number, struct bytes *content)
{
    struct header header;
    if (input.len < sizeof header)
        return false;
    memcpy(&header, input.data, sizeof header);
    size_t len = be32toh(header.len);
    if (len > input.len - sizeof header)
        return false;

    uint8_t checksum[sizeof header.checksum];
    compute_checksum(input.data, len, checksum);
    if (memcmp(checksum, header.checksum, sizeof checksum) != 0)
        return false;
    *number = be64toh(header.number);
    *content = (struct bytes){ (const char *)input.data + sizeof header, len };
    return true;
}
