#include "net/ruleset.h"

#include <inttypes.h>
#include <string.h>

#include "net/network.h"
#include "net/plan.h"

#define LITERAL_TEXT(token) #token
#define NUMBER_TEXT(macro) LITERAL_TEXT(macro)

#define ANY_SLOT "\"" SLOT_LINK_PREFIX "*\""
#define ANY_UPLINK "\"" UPLINK_HOST_PREFIX "*\""

/* clang-format off */

/* Limited for each slot, so that one sandbox's flood does not drown the others' denials. */
#define LOG_DENIAL(reason) \
    "  tcp flags & rst != 0 drop\n" \
    "  add @noise { meta mark limit rate 50/second burst 100 packets } log " reason \
    " group " NUMBER_TEXT(DENIAL_LOG_GROUP) " snaplen 64 queue-threshold 1\n"

/*
 * All guests have one address, so their links tell them apart. A packet is marked with its slot and
 * tracked in that slot's zone; NAT then gives the flow a unique reply, which gets the mark back and
 * is routed by it. The agent's own connections need none of this, being bound to the link.
 */
static const char router_chains[] =
    /* Ahead of reassembly at -400, which would otherwise join different guests' fragments. */
    "chain classify {\n"
    "  type filter hook prerouting priority -450\n"
    "  meta nfproto != ipv4 drop\n"
    "  iifname != " ANY_SLOT " accept\n"
    "  ip saddr != $guest drop\n"
    "  meta mark set iifname map @slots\n"
    "  ip daddr $gateway ip frag-off & 0x3fff != 0 drop\n"
    "  ip daddr $gateway notrack accept\n"
    "  ct original zone set meta mark map @zones\n"
    "}\n"
    "chain classify_own {\n"
    "  type filter hook output priority raw\n"
    "  ip saddr $gateway meta l4proto tcp notrack\n"
    "  ip daddr $guest meta l4proto tcp notrack\n"
    "}\n"
    "chain remember_slot {\n"
    "  type filter hook prerouting priority mangle\n"
    "  iifname " ANY_SLOT " ct state new ct mark set meta mark\n"
    "  iifname $uplink meta mark set ct mark\n"
    "}\n"
    "chain remember_slot_own {\n"
    "  type route hook output priority mangle\n"
    "  ct mark != 0 meta mark set ct mark\n"
    "}\n"

    "chain refuse {\n"
    "  meta l4proto tcp reject with tcp reset\n"
    "  reject\n"
    "}\n"
    "chain deny {\n"
    LOG_DENIAL("")
    "  goto refuse\n"
    "}\n"
    "chain deny_closed {\n"
    LOG_DENIAL("prefix \"that address is closed\"")
    "  goto refuse\n"
    "}\n"
    "chain check_flow {\n"
    "  ct state established,related return\n"
    "  ct state != new drop\n"
    "  add @flows { meta mark ct count over " NUMBER_TEXT(FLOWS_PER_SANDBOX) " } goto refuse\n"
    "}\n"
    "chain admit {\n"
    "  jump check_flow\n"
    "  accept\n"
    "}\n"
    /* Every packet is judged, not only a flow's first, so a new policy binds open connections. */
    "chain outbound {\n"
    "  iifgroup $closed goto deny\n"
    "  ip daddr @host goto deny_closed\n"
    "  ip daddr @denied goto deny_closed\n"
    "  ip daddr @special ip daddr != @opened goto deny_closed\n"
    "  oifname != $uplink drop\n"
    "  meta l4proto != { tcp, udp, icmp } drop\n"
    "  jump check_flow\n"
    "  iifgroup $internet accept\n"
    "  meta mark vmap @rules\n"
    "  goto deny\n"
    "}\n"
    "chain inbound {\n"
    "  oifgroup $internet accept\n"
    "  oifgroup != $closed ct state related accept\n"
    "  oifgroup != $closed meta mark vmap @rules\n"
    "  meta l4proto tcp reject with tcp reset\n"
    "}\n"
    "chain forward {\n"
    "  type filter hook forward priority filter; policy drop\n"
    "  iifname " ANY_SLOT " goto outbound\n"
    "  ct state established,related goto inbound\n"
    "}\n"
    "chain input {\n"
    "  type filter hook input priority filter; policy drop\n"
    "  iifname != " ANY_SLOT " ct state established,related accept\n"
    "  iifname != " ANY_SLOT " drop\n"
    "  ip daddr $gateway tcp flags & (syn | ack) != syn accept\n"
    "  iifgroup $closed goto deny\n"
    "  ip daddr $resolver meta l4proto { tcp, udp } th dport 53 goto admit\n"
    "  ct status dnat goto admit\n"
    "  goto deny_closed\n"
    "}\n"
    /* Beyond the uplink go the resets of chain inbound, and the connections of paddock-egress. */
    "chain output {\n"
    "  type filter hook output priority filter; policy drop\n"
    "  ip daddr $guest accept\n"
    "  ct state established,related ct direction reply oif lo accept\n"
    "  ip daddr @host goto refuse\n"
    "  ip daddr @denied drop\n"
    "  ip daddr @special ip daddr != @opened drop\n"
    "  oifname $uplink meta l4proto tcp accept\n"
    "}\n"

    "chain divert {\n"
    "  type nat hook prerouting priority dstnat\n"
    "  iifgroup != $by_name accept\n"
    "  ip daddr @host accept\n"
    "  ip daddr @denied accept\n"
    "  ip daddr @special ip daddr != @opened accept\n"
    "  meta mark vmap @rules\n"
    "  tcp dport { 80, 443 } dnat ip to $resolver:" NUMBER_TEXT(PROXY_PORT) "\n"
    "}\n"
    "chain identify {\n"
    "  type nat hook input priority 100\n"
    "  snat ip to meta mark map @identities\n"
    "}\n"
    "chain translate {\n"
    "  type nat hook postrouting priority srcnat\n"
    "  oifname $uplink masquerade fully-random\n"
    "}\n";

/* Forged ARP senders would fill the neighbour table, whose limit is kernel-wide. */
static const char router_arp_table[] =
    "add table arp paddock; delete table arp paddock\n"
    "table arp paddock {\n"
    "  chain input {\n"
    "    type filter hook input priority filter\n"
    "    iifname " ANY_SLOT " arp saddr ip != $guest drop\n"
    "  }\n"
    "}\n";

/*
 * The router has checked all this, but only the host knows every address that it answers to, and
 * where its own DNAT rules send a packet. Its links may also have a smaller MTU than a guest's.
 */
static const char uplink_chains[] =
    "chain prerouting {\n"
    "  type filter hook prerouting priority raw\n"
    "  iifname != $link accept\n"
    "  meta nfproto != ipv4 drop\n"
    "  ip saddr != $router drop\n"
    "  fib daddr type { local, broadcast, anycast, multicast } drop\n"
    "}\n"
    "chain input {\n"
    "  type filter hook input priority filter\n"
    "  iifname $link drop\n"
    "}\n"
    "chain forward {\n"
    "  type filter hook forward priority filter\n"
    "  iifname $link ip daddr @denied drop\n"
    "  iifname $link ip daddr @special ip daddr != @opened drop\n"
    "  oifname $link ct state & (established | related) == 0 drop\n"
    "  iifname $link tcp flags syn tcp option maxseg size set rt mtu\n"
    "  oifname $link tcp flags syn tcp option maxseg size set rt mtu\n"
    "}\n"
    "chain translate {\n"
    "  type nat hook postrouting priority srcnat\n"
    "  iifname $link masquerade\n"
    "}\n";

/*
 * A host that was no router must not become one for its neighbours. With br_netfilter, what its
 * bridges switch passes this hook too, in and out by the same bridge. nftables cannot compare two
 * fields, so that goes through a set.
 */
static const char guard_chain[] =
    "set bridges { type iface_index . iface_index; flags dynamic; timeout 1m; size 65535; }\n"
    "chain guard {\n"
    "  type filter hook forward priority filter\n"
    "  iifname " ANY_UPLINK " accept\n"
    "  iif @forwarding accept\n"
    "  ct state established,related accept\n"
    "  meta iifkind \"bridge\" update @bridges { iif . iif } iif . oif @bridges accept\n"
    "  meta nfproto ipv4 drop\n"
    "}\n";

/* clang-format on */

static void write_range(struct buffer *out, uint32_t first, unsigned prefix)
{
    char text[ADDRESS_RANGE_TEXT_SIZE];
    address_range_format((struct address_range){ first, prefix }, text);
    if (prefix == 32)
        *strchr(text, '/') = '\0';
    buffer_printf(out, "%s, ", text);
}

static void write_range_set(struct buffer *out, const char *name, const struct address_list *list)
{
    buffer_printf(out, "set %s { type ipv4_addr; flags interval; auto-merge; ", name);
    if (list->count > 0) {
        buffer_puts(out, "elements = { ");
        for (size_t i = 0; i < list->count; i++)
            write_range(out, list->ranges[i].first, list->ranges[i].prefix);
        buffer_puts(out, "}; ");
    }
    buffer_puts(out, "}\n");
}

void ruleset_delete(struct buffer *out, const char *table)
{
    buffer_printf(out, "add table inet %s; delete table inet %s\n", table, table);
}

static void write_table_start(struct buffer *out, const char *table,
                              const struct address_policy *policy)
{
    ruleset_delete(out, table);
    buffer_printf(out, "table inet %s {\n", table);
    write_range_set(out, "denied", &policy->denied);
    write_range_set(out, "opened", &policy->opened);
    write_range_set(out, "special", &policy->special);
}

/* nftables converts between none of these types, so each step is a table of every slot. */
static void write_slot_maps(struct buffer *out)
{
    buffer_puts(out, "map slots { type ifname : mark; elements = { ");
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++)
        buffer_printf(out, "\"" SLOT_LINK_PREFIX "%u\" : %u, ", slot, slot);

    buffer_puts(out, "}; }\nmap zones { typeof meta mark : ct zone; elements = { ");
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++)
        buffer_printf(out, "%u : %u, ", slot, slot);

    buffer_puts(out, "}; }\nmap identities { type mark : ipv4_addr; elements = { ");
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++) {
        buffer_printf(out, "%u : ", slot);
        write_range(out, SLOT_ADDRESS_BASE + slot, 32);
    }
    buffer_puts(out, "}; }\n");
}

void ruleset_router(struct buffer *out, const struct address_policy *policy)
{
    buffer_printf(out, "define guest = %s; define gateway = %s; define resolver = %s\n",
                  NETWORK_GUEST_ADDRESS, NETWORK_GATEWAY_ADDRESS, NETWORK_RESOLVER_ADDRESS);
    buffer_printf(out, "define uplink = \"%s\"\n", UPLINK_ROUTER_LINK);
    buffer_printf(out, "define closed = %u; define internet = %u; define by_name = %u\n",
                  GROUP_CLOSED, GROUP_INTERNET, GROUP_BY_NAME);

    write_table_start(out, "paddock", policy);
    buffer_puts(out, "set host { type ipv4_addr; }\n");
    buffer_printf(out, "set flows { type mark; flags dynamic; size %u; }\n", SLOT_LAST);
    buffer_printf(out, "set noise { type mark; flags dynamic; size %u; }\n", SLOT_LAST);
    buffer_puts(out, "map rules { type mark : verdict; }\n");
    write_slot_maps(out);
    buffer_puts(out, router_chains);
    buffer_puts(out, "}\n");
    buffer_puts(out, router_arp_table);
}

static void write_spans(struct buffer *out, const struct address_span *spans, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%" PRIu32, spans[i].first);
        if (spans[i].last != spans[i].first)
            buffer_printf(out, " - %" PRIu32, spans[i].last);
        buffer_puts(out, ", ");
    }
}

/* The chain accepts what the slot may exchange, in either direction, and returns for the rest. */
void ruleset_slot(struct buffer *out, unsigned slot, const struct egress_rules *rules)
{
    static const char *const far_ends[] = { "iifname " ANY_SLOT " ip daddr",
                                            "iifname != " ANY_SLOT " ip saddr" };
    struct address_span spans[EGRESS_SPANS_MAX];
    size_t count = egress_permitted_spans(rules, spans);

    auto_free char *chain = xasprintf("inet paddock slot%u", slot);
    buffer_printf(out, "add chain %s; flush chain %s\n", chain, chain);
    for (size_t i = 0; count > 0 && i < ARRAY_LEN(far_ends); i++) {
        buffer_printf(out, "add rule %s %s { ", chain, far_ends[i]);
        write_spans(out, spans, count);
        buffer_puts(out, "} accept\n");
    }
    buffer_printf(out, "add element inet paddock rules { %u : jump slot%u }\n", slot, slot);
}

void ruleset_host_addresses(struct buffer *out, const uint32_t *addresses, size_t count)
{
    buffer_puts(out, "flush set inet paddock host\n");
    if (count > 0) {
        buffer_puts(out, "add element inet paddock host { ");
        for (size_t i = 0; i < count; i++)
            write_range(out, addresses[i], 32);
        buffer_puts(out, "}\n");
    }
}

void ruleset_uplink(struct buffer *out, const struct address_policy *policy,
                    const struct uplink_rules *uplink)
{
    buffer_printf(out, "define link = \"%s\"; define router = %s\n", uplink->link,
                  uplink->router_address);

    write_table_start(out, uplink->table, policy);
    buffer_puts(out, uplink_chains);
    if (uplink->forwarding_links) {
        buffer_puts(out, "set forwarding { type iface_index; ");
        if (*uplink->forwarding_links)
            buffer_printf(out, "elements = { %s }; ", uplink->forwarding_links);
        buffer_puts(out, "}\n");
        buffer_puts(out, guard_chain);
    }
    buffer_puts(out, "}\n");
}
