#include "net/uplink.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "net/forwarding.h"
#include "net/netlink.h"
#include "net/netns.h"
#include "net/nft.h"
#include "net/plan.h"
#include "net/ruleset.h"

struct uplink_names {
    char link[IFNAMSIZ];
    char table[32];
};

struct uplink {
    struct uplink_names names;
    int router;
    const struct address_policy *policy;
    uint32_t host_address; /* the router's is the next one */
    char *table_in_force;  /* the commands last applied, to see when they need applying again */
    char *addresses_in_force;
};

struct address_text {
    char text[ADDRESS_RANGE_TEXT_SIZE];
};

static struct address_text address_text(uint32_t address, const char *suffix)
{
    struct address_text out;
    snprintf(out.text, sizeof out.text, "%u.%u.%u.%u%s", address >> 24, address >> 16 & 0xff,
             address >> 8 & 0xff, address & 0xff, suffix);
    return out;
}

static struct uplink_names names_of(const char *dir)
{
    auto_free char *resolved = realpath(dir, NULL);
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (const char *c = resolved ? resolved : dir; *c; c++)
        hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 48) & UINT64_C(0xffffffffffff);

    struct uplink_names names;
    snprintf(names.link, sizeof names.link, UPLINK_HOST_PREFIX "%012" PRIx64, hash);
    snprintf(names.table, sizeof names.table, UPLINK_TABLE_PREFIX "%012" PRIx64, hash);
    return names;
}

/* The host's IPv4 addresses, in host byte order. */
struct host_addresses {
    uint32_t *all;
    size_t count;
    uint32_t of_uplink; /* 0 if it has none */
};

static void host_addresses_release(struct host_addresses *addresses)
{
    free(addresses->all);
}
#define auto_host_addresses __attribute__((cleanup(host_addresses_release)))

static int host_addresses_read(const char *link, struct host_addresses *out, struct error *err)
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) < 0)
        return error_system(err, "list the host's addresses");

    for (const struct ifaddrs *item = list; item; item = item->ifa_next) {
        if (!item->ifa_addr || item->ifa_addr->sa_family != AF_INET)
            continue;
        uint32_t address = ntohl(((const struct sockaddr_in *)item->ifa_addr)->sin_addr.s_addr);
        out->all = xreallocarray(out->all, out->count + 1, sizeof *out->all);
        out->all[out->count++] = address;
        if (text_equal(item->ifa_name, link) && address - UPLINK_ADDRESS_BASE < 2 * UPLINK_PAIRS)
            out->of_uplink = address;
    }
    freeifaddrs(list);
    return 0;
}

static bool pair_is_free(const struct host_addresses *addresses, uint32_t pair)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (addresses->all[i] == pair || addresses->all[i] == pair + 1)
            return false;
    return true;
}

static int choose_address(struct uplink *uplink, struct error *err)
{
    auto_host_addresses struct host_addresses addresses = { 0 };
    if (host_addresses_read(uplink->names.link, &addresses, err) < 0)
        return -1;

    uplink->host_address = addresses.of_uplink;
    for (uint32_t i = 0; !uplink->host_address && i < UPLINK_PAIRS; i++)
        if (pair_is_free(&addresses, UPLINK_ADDRESS_BASE + 2 * i))
            uplink->host_address = UPLINK_ADDRESS_BASE + 2 * i;
    if (!uplink->host_address)
        return error_set(err, ERR_LIMIT, "all %u uplink addresses are taken", UPLINK_PAIRS);
    return 0;
}

static int ensure_veth(const char *link, int router_ns, struct nl_sock *host,
                       struct nl_sock *router, struct error *err)
{
    if (netlink_link_index(host, link, err) >= 0 &&
        netlink_link_index(router, UPLINK_ROUTER_LINK, err) >= 0)
        return 0;

    /* A lone end leads to a namespace that is no longer ours. */
    if (netlink_delete_link(host, link, err) < 0 ||
        netlink_delete_link(router, UPLINK_ROUTER_LINK, err) < 0)
        return -1;
    return netlink_add_veth(host, (struct veth_end){ .name = link },
                            (struct veth_end){ .name = UPLINK_ROUTER_LINK }, router_ns, err);
}

/* The host never picks an address of link scope as a source; the router must masquerade as its own.
 */
static int set_up_end(struct nl_sock *sock, const char *link, uint32_t address, int scope,
                      struct error *err)
{
    if (netlink_add_address(sock, link, address_text(address, "/31").text, scope, err) < 0)
        return -1;
    return netlink_set_link_up(sock, link, (struct link_change){ 0 }, err);
}

static int table_exists(const char *name, bool *out, struct error *err)
{
    json_auto_t *objects = nft_list("list tables inet", err);
    if (!objects)
        return -1;

    *out = false;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *table = json_object_get(json_array_get(objects, i), "table");
        *out |= text_equal(json_string_value(json_object_get(table, "name")), name);
    }
    return 0;
}

static int refresh_table(struct uplink *uplink, int lock, struct error *err)
{
    auto_buffer struct buffer forwarding_links = { 0 };
    bool borrowed = false, exists = false;
    if (forwarding_survey(lock, &borrowed, &forwarding_links, err) < 0 ||
        table_exists(uplink->names.table, &exists, err) < 0)
        return -1;

    struct address_text router_address = address_text(uplink->host_address + 1, "");
    struct uplink_rules rules = {
        .table = uplink->names.table,
        .link = uplink->names.link,
        .router_address = router_address.text,
        .forwarding_links = borrowed ? buffer_text(&forwarding_links) : NULL,
    };
    auto_buffer struct buffer commands = { 0 };
    ruleset_uplink(&commands, uplink->policy, &rules);
    if (exists && text_equal(commands.data, uplink->table_in_force))
        return 0;

    if (!exists && uplink->table_in_force)
        log_warn("nftables table %s was removed; putting it back", uplink->names.table);
    if (nft_apply(commands.data, err) < 0 || (borrowed && forwarding_borrow(err) < 0))
        return -1;
    free(uplink->table_in_force);
    uplink->table_in_force = buffer_take(&commands);
    return 0;
}

/* The router refuses the host's addresses too, so that they stay closed without the host's table.
 */
static int refresh_router(struct uplink *uplink, const char *slot_rules, struct error *err)
{
    auto_host_addresses struct host_addresses addresses = { 0 };
    if (host_addresses_read(uplink->names.link, &addresses, err) < 0)
        return -1;
    auto_buffer struct buffer listed = { 0 };
    ruleset_host_addresses(&listed, addresses.all, addresses.count);
    if (text_equal(listed.data, uplink->addresses_in_force))
        return 0;

    auto_buffer struct buffer commands = { 0 };
    if (!uplink->addresses_in_force)
        ruleset_router(&commands, uplink->policy);
    buffer_printf(&commands, "%s%s", slot_rules, listed.data);

    auto_netns int way_back = netns_enter(uplink->router, err);
    if (way_back < 0 || nft_apply(commands.data, err) < 0)
        return -1;
    free(uplink->addresses_in_force);
    uplink->addresses_in_force = buffer_take(&listed);
    return 0;
}

/* Rules first: until the default route is there, nothing leaves a new router. */
static int connect_router(struct uplink *uplink, const char *slot_rules, struct error *err)
{
    const char *link = uplink->names.link;
    auto_fd int lock = forwarding_lock(err);
    if (lock < 0)
        return -1;
    auto_netlink struct nl_sock *host = netlink_open(NETLINK_HERE, err);
    auto_netlink struct nl_sock *router = host ? netlink_open(uplink->router, err) : NULL;

    if (!router || ensure_veth(link, uplink->router, host, router, err) < 0 ||
        choose_address(uplink, err) < 0 || refresh_table(uplink, lock, err) < 0 ||
        netns_disable_ipv6(link, err) < 0 ||
        set_up_end(host, link, uplink->host_address, RT_SCOPE_LINK, err) < 0 ||
        refresh_router(uplink, slot_rules, err) < 0 ||
        set_up_end(router, UPLINK_ROUTER_LINK, uplink->host_address + 1, RT_SCOPE_UNIVERSE, err) <
            0 ||
        netlink_await_carrier(host, link, err) < 0)
        return -1;
    return netlink_add_route(router, RT_TABLE_MAIN, "0.0.0.0/0", UPLINK_ROUTER_LINK,
                             address_text(uplink->host_address, "").text, err);
}

struct uplink *uplink_open(const char *dir, int router, const struct address_policy *policy,
                           const char *slot_rules, struct error *err)
{
    struct uplink *uplink = xmalloc(sizeof *uplink);
    *uplink = (struct uplink){ .names = names_of(dir), .router = router, .policy = policy };
    if (connect_router(uplink, slot_rules, err) < 0) {
        uplink_close(uplink);
        return NULL;
    }
    return uplink;
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    free(uplink->table_in_force);
    free(uplink->addresses_in_force);
    free(uplink);
}

int uplink_refresh(struct uplink *uplink, struct error *err)
{
    if (refresh_router(uplink, "", err) < 0)
        return -1;
    auto_fd int lock = forwarding_lock(err);
    return lock < 0 ? -1 : refresh_table(uplink, lock, err);
}

static void note_uplink(const char *link, UNUSED const char *alias, void *found)
{
    *(bool *)found |= text_after(link, UPLINK_HOST_PREFIX) != NULL;
}

int uplink_purge(const char *dir, struct error *err)
{
    struct uplink_names names = names_of(dir);
    auto_fd int lock = forwarding_lock(err);
    auto_netlink struct nl_sock *host = lock < 0 ? NULL : netlink_open(NETLINK_HERE, err);
    bool other_nodes = false;
    if (!host || netlink_delete_link(host, names.link, err) < 0 ||
        netlink_each_link(host, note_uplink, &other_nodes, err) < 0)
        return -1;

    /* The table goes last: it guards the forwarding. */
    if (!other_nodes && forwarding_restore(lock, err) < 0)
        return -1;
    auto_buffer struct buffer commands = { 0 };
    ruleset_delete(&commands, names.table);
    return nft_apply(commands.data, err);
}
