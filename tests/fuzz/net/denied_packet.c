/* A packet that the router refused. What is said of it is short and fit for a log. */
#include <netinet/ip.h>

#include "fuzz.h"
#include "net/packet.h"

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    auto_buffer struct buffer text = { 0 };
    assert(packet_describe(input.data, input.len, &text) == (input.len >= sizeof(struct iphdr)));
    assert(text.len < sizeof "IP protocol 255 to 255.255.255.255");
    for (size_t i = 0; i < text.len; i++)
        assert(text.data[i] >= ' ' && text.data[i] <= '~');
}
