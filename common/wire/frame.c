#include "wire/frame.h"

#include <endian.h>
#include <string.h>

static int check_len(size_t len, size_t max_len, struct error *err)
{
    if (len > max_len)
        return error_set(err, ERR_TOO_LARGE, "a message of %zu bytes is above the limit of %zu",
                         len, max_len);
    return 0;
}

int frame_append(struct buffer *out, const ProtobufCMessage *message, struct error *err)
{
    size_t len = protobuf_c_message_get_packed_size(message);
    if (check_len(len, FRAME_MAX_LEN, err) < 0)
        return -1;

    uint32_t header = htobe32(len);
    char *frame = buffer_reserve(out, sizeof header + len);
    memcpy(frame, &header, sizeof header);
    protobuf_c_message_pack(message, (uint8_t *)frame + sizeof header);
    buffer_commit(out, sizeof header + len);
    return 0;
}

int frame_find(struct bytes input, size_t max_len, struct bytes *body, struct error *err)
{
    uint32_t header;
    if (input.len < sizeof header)
        return 0;
    memcpy(&header, input.data, sizeof header);

    size_t len = be32toh(header);
    if (check_len(len, max_len, err) < 0)
        return -1;
    if (input.len - sizeof header < len)
        return 0;
    *body = (struct bytes){ (const char *)input.data + sizeof header, len };
    return 1;
}

size_t frame_read_size(struct bytes input, size_t least, size_t most)
{
    uint32_t header;
    if (input.len < sizeof header)
        return least;
    memcpy(&header, input.data, sizeof header);

    size_t wanted = sizeof header + be32toh(header) + sizeof header;
    return wanted > input.len + least ? MIN(wanted - input.len, most) : least;
}

int frame_send(int fd, const ProtobufCMessage *message, int64_t deadline, struct error *err)
{
    auto_buffer struct buffer frame = { 0 };
    if (frame_append(&frame, message, err) < 0)
        return -1;
    return fd_write_all(fd, frame.data, frame.len, deadline, err);
}

void *frame_receive(int fd, const ProtobufCMessageDescriptor *type, size_t max_len,
                    struct arena *arena, int64_t deadline, struct error *err)
{
    uint32_t header;
    if (fd_read_all(fd, &header, sizeof header, deadline, err) < 0)
        return NULL;
    size_t len = be32toh(header);
    if (check_len(len, max_len, err) < 0)
        return NULL;

    auto_free void *body = xmalloc(len);
    if (fd_read_all(fd, body, len, deadline, err) < 0)
        return NULL;
    return message_unpack(arena, type, (struct bytes){ body, len }, err);
}
