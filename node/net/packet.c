#include "net/packet.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <string.h>

bool packet_describe(const uint8_t *packet, size_t len, struct buffer *out)
{
    struct iphdr ip;
    if (len < sizeof ip)
        return false;
    memcpy(&ip, packet, sizeof ip);
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &ip.daddr, address, sizeof address);

    size_t port_at = 4 * (size_t)ip.ihl + 2;
    if ((ip.protocol == IPPROTO_TCP || ip.protocol == IPPROTO_UDP) && port_at + 2 <= len)
        buffer_printf(out, "%s to %s:%d", ip.protocol == IPPROTO_TCP ? "TCP" : "UDP", address,
                      packet[port_at] << 8 | packet[port_at + 1]);
    else if (ip.protocol == IPPROTO_ICMP)
        buffer_printf(out, "ICMP to %s", address);
    else
        buffer_printf(out, "IP protocol %d to %s", ip.protocol, address);
    return true;
}
