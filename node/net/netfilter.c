#include "net/netfilter.h"

#include <arpa/inet.h>
#include <netlink/msg.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/memory.h"

#define LOG_BUFFER_SIZE (1 << 20)

/* A new message has a page of room, so appending to it cannot fail. */
static struct nl_msg *request_new(int subsystem, int type, int flags, uint16_t resource)
{
    struct nl_msg *request = nlmsg_alloc_simple(subsystem << 8 | type, flags);
    if (!request)
        abort();
    struct nfgenmsg header = { AF_INET, NFNETLINK_V0, htons(resource) };
    nlmsg_append(request, &header, sizeof header, NLMSG_ALIGNTO);
    return request;
}

static struct nl_msg *flows_request_new(int type, int flags, uint32_t mark)
{
    struct nl_msg *request = request_new(NFNL_SUBSYS_CTNETLINK, type, flags, 0);
    nla_put_u32(request, CTA_MARK, htonl(mark));
    nla_put_u32(request, CTA_MARK_MASK, UINT32_MAX);
    return request;
}

/* Here and below, nl_send_sync frees the request. */
int netfilter_forget_flows(int ns, uint32_t mark, struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open_protocol(ns, NETLINK_NETFILTER, err);
    if (!sock)
        return -1;
    return netlink_check(nl_send_sync(sock, flows_request_new(IPCTNL_MSG_CT_DELETE, 0, mark)),
                         "forget", "tracked connections", err);
}

int netfilter_each_flow(int ns, uint32_t mark, netfilter_message_fn *visit, void *context,
                        struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open_protocol(ns, NETLINK_NETFILTER, err);
    if (!sock)
        return -1;
    nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, visit, context);
    return netlink_check(nl_send_sync(sock, flows_request_new(IPCTNL_MSG_CT_GET, NLM_F_DUMP, mark)),
                         "list", "tracked connections", err);
}

struct nl_sock *netfilter_open_log(int ns, uint16_t group, netfilter_message_fn *visit,
                                   void *context, struct error *err)
{
    auto_netlink struct nl_sock *sock = netlink_open_protocol(ns, NETLINK_NETFILTER, err);
    if (!sock)
        return NULL;
    nl_socket_disable_seq_check(sock);
    nl_socket_enable_msg_peek(sock);
    nl_socket_set_buffer_size(sock, LOG_BUFFER_SIZE, 0);

    struct nl_msg *request = request_new(NFNL_SUBSYS_ULOG, NFULNL_MSG_CONFIG, 0, group);
    nla_put_u8(request, NFULA_CFG_CMD, NFULNL_CFG_CMD_BIND);
    if (netlink_check(nl_send_sync(sock, request), "listen to", "the router's log", err) < 0)
        return NULL;
    nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, visit, context);
    nl_socket_set_nonblocking(sock);
    return TAKE(sock);
}
