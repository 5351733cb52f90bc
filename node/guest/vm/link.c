#include "vm/link.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/text.h"

#define LINK "eth0"

static struct sockaddr ipv4(in_addr_t address)
{
    union {
        struct sockaddr any;
        struct sockaddr_in in;
    } result = { .in = { .sin_family = AF_INET, .sin_addr.s_addr = address } };
    return result.any;
}

int link_configure(const char *address, const char *prefix_len, const char *gateway,
                   struct error *err)
{
    int64_t bits = 0;
    if (!text_to_int(prefix_len, &bits) || bits < 1 || bits > 32)
        return error_set(err, ERR_INVALID, "%s is no prefix length", prefix_len);

    struct ifreq loopback_up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    struct ifreq link_up = { .ifr_name = LINK, .ifr_flags = IFF_UP };
    struct ifreq own = { .ifr_name = LINK, .ifr_addr = ipv4(inet_addr(address)) };
    struct ifreq mask = { .ifr_name = LINK, .ifr_netmask = ipv4(htonl(~0U << (32 - bits))) };
    struct rtentry route = {
        .rt_dst = ipv4(INADDR_ANY),
        .rt_genmask = ipv4(INADDR_ANY),
        .rt_gateway = ipv4(inet_addr(gateway)),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };

    auto_fd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback_up) < 0 || ioctl(fd, SIOCSIFADDR, &own) < 0 ||
        ioctl(fd, SIOCSIFNETMASK, &mask) < 0 || ioctl(fd, SIOCSIFFLAGS, &link_up) < 0 ||
        ioctl(fd, SIOCADDRT, &route) < 0)
        return error_system(err, "set up the network");
    return 0;
}
