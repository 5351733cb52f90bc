/* Numbered bytes with a checksum, so that a reader can tell a whole write from a torn one. */
#pragma once

#include "base/buffer.h"

#define SEAL_OVERHEAD 28

void seal_append(struct buffer *out, uint64_t number, struct bytes content);
/* Whether `input` starts with a whole seal. It ends SEAL_OVERHEAD + content->len bytes in. */
bool seal_open(struct bytes input, uint64_t *number, struct bytes *content);
