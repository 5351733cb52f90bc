/* Frames: a 4-byte big-endian length, then one protobuf message. */
#pragma once

#include "base/buffer.h"
#include "base/fd.h"
#include "wire/message.h"

#define FRAME_HEADER_LEN 4
#define FRAME_MAX_LEN (4 * MIB)

/* For event loops. */

/* ERR_TOO_LARGE above FRAME_MAX_LEN. */
int frame_append(struct buffer *out, const ProtobufCMessage *message, struct error *err);
/*
 * Looks at the start of `input`. Returns 1 and the frame's body, which ends FRAME_HEADER_LEN +
 * body->len bytes in; 0 if more must be read; -1 if the frame claims more than `max_len`.
 */
int frame_find(struct bytes input, size_t max_len, struct bytes *body, struct error *err);
/*
 * How much to read next, given the incomplete `input`: at least `least`, and otherwise to just past
 * the end of its frame, so that little is left to move once that is consumed.
 */
size_t frame_read_size(struct bytes input, size_t least, size_t most);

/* For threads. These block as those of base/fd.h do. */

int frame_send(int fd, const ProtobufCMessage *message, int64_t deadline, struct error *err);
/*
 * Reads no byte past the frame, so raw bytes may follow it. The message lives in `arena`. After any
 * failure, a timeout too, the connection is unusable: use fd_wait to idle.
 */
void *frame_receive(int fd, const ProtobufCMessageDescriptor *type, size_t max_len,
                    struct arena *arena, int64_t deadline, struct error *err);
