/* IPv4 packets that a guest wrote. Pure. */
#pragma once

#include "base/buffer.h"

/* Appends the likes of "TCP to 198.51.100.7:22". False if the packet has no whole header. */
bool packet_describe(const uint8_t *packet, size_t len, struct buffer *out);
