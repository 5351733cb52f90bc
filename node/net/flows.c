#include "net/flows.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netlink/msg.h>
#include <string.h>

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "base/fd.h"
#include "base/memory.h"
#include "net/netfilter.h"
#include "net/netns.h"
#include "net/network.h"

struct sweep {
    const struct egress_rules *rules;
    int raw; /* routed to the slot's guest */
};

/* In network byte order. */
struct flow {
    uint32_t server;
    uint16_t server_port, guest_port;
};

/* The sum is the same in either byte order (RFC 1071). */
static uint16_t checksum(const void *data, size_t len)
{
    uint32_t sum = 0;
    for (size_t at = 0; at < len; at += sizeof(uint16_t)) {
        uint16_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        sum += word;
    }
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

/* A SYN on an open connection draws an ACK (RFC 5961), whatever its sequence number. */
static void provoke(int raw, struct flow flow)
{
    struct sockaddr_in guest = { AF_INET, .sin_addr = { inet_addr(NETWORK_GUEST_ADDRESS) } };
    /* With only these fields set, the IP header sums as TCP's pseudo-header does. */
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } packet = {
        .ip = { .tot_len = htons(sizeof packet.tcp),
                .protocol = IPPROTO_TCP,
                .saddr = flow.server,
                .daddr = guest.sin_addr.s_addr },
        .tcp = { .source = flow.server_port,
                 .dest = flow.guest_port,
                 .doff = sizeof packet.tcp / 4,
                 .syn = 1 },
    };
    packet.tcp.check = checksum(&packet, sizeof packet);

    /* The kernel fills in the length and this header's own checksum. */
    packet.ip.version = IPVERSION;
    packet.ip.ihl = sizeof packet.ip / 4;
    packet.ip.ttl = IPDEFTTL;
    sendto(raw, &packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&guest, sizeof guest);
}

static struct nlattr *member(const struct nlattr *nest, int type)
{
    return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}

static int visit_flow(struct nl_msg *message, void *context)
{
    const struct sweep *sweep = context;
    struct nlmsghdr *header = nlmsg_hdr(message);
    struct nlattr *status = nlmsg_find_attr(header, sizeof(struct nfgenmsg), CTA_STATUS);
    struct nlattr *tuple = nlmsg_find_attr(header, sizeof(struct nfgenmsg), CTA_TUPLE_ORIG);
    struct nlattr *server = member(member(tuple, CTA_TUPLE_IP), CTA_IP_V4_DST);
    struct nlattr *transport = member(tuple, CTA_TUPLE_PROTO);
    struct nlattr *protocol = member(transport, CTA_PROTO_NUM);
    struct nlattr *server_port = member(transport, CTA_PROTO_DST_PORT);
    struct nlattr *guest_port = member(transport, CTA_PROTO_SRC_PORT);
    if (!status || !server || !protocol || !server_port || !guest_port ||
        nla_get_u8(protocol) != IPPROTO_TCP)
        return NL_OK;

    struct flow flow = { nla_get_u32(server), nla_get_u16(server_port), nla_get_u16(guest_port) };
    bool is_proxied = ntohl(nla_get_u32(status)) & IPS_DST_NAT; /* paddock-egress ends those */
    if (!is_proxied && !egress_permits_address(sweep->rules, ntohl(flow.server)))
        provoke(sweep->raw, flow);
    return NL_OK;
}

static int open_raw(int router, unsigned slot, struct error *err)
{
    auto_netns int way_back = netns_enter(router, err);
    if (way_back < 0)
        return -1;
    auto_fd int raw = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
    if (raw < 0 || setsockopt(raw, SOL_SOCKET, SO_MARK, &slot, sizeof slot) < 0)
        return error_system(err, "open a raw socket");
    return fd_take(&raw);
}

int flows_reset_forbidden(int router, unsigned slot, const struct egress_rules *rules,
                          struct error *err)
{
    auto_fd int raw = open_raw(router, slot, err);
    if (raw < 0)
        return -1;
    return netfilter_each_flow(router, slot, visit_flow, &(struct sweep){ rules, raw }, err);
}
