/*
 * In netfilter an accept in one table does not overrule a drop in another, so our table cannot get
 * sandboxes past the host's firewall. This finds the usual kinds; it does not evaluate every rule.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include <net/if.h>

#include <linux/netfilter_ipv4/ip_tables.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "net/network.h"
#include "net/nft.h"
#include "net/plan.h"

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool same_text(const json_t *a, const char *a_key, const json_t *b, const char *b_key)
{
    return text_equal(text_at(a, a_key), text_at(b, b_key));
}

/* iptables-nft shows its own matches and targets as "xt". */
static bool drops_everything(const json_t *rule)
{
    const json_t *statements = json_object_get(rule, "expr");
    for (size_t i = 0; i < json_array_size(statements); i++) {
        const json_t *statement = json_array_get(statements, i);
        if (json_object_get(statement, "drop") || json_object_get(statement, "reject") ||
            text_equal(text_at(json_object_get(statement, "xt"), "name"), "REJECT"))
            return true;
        if (!json_object_get(statement, "counter") && !json_object_get(statement, "log"))
            return false;
    }
    return false;
}

static bool names_uplinks(const json_t *rule)
{
    auto_free char *text = json_dumps(json_object_get(rule, "expr"), JSON_COMPACT);
    return text && strstr(text, "\"" UPLINK_HOST_PREFIX);
}

static bool filters_forwarded_ipv4(const json_t *chain)
{
    const char *family = text_at(chain, "family");
    return text_equal(text_at(chain, "hook"), "forward") &&
           (text_equal(family, "ip") || text_equal(family, "inet")) &&
           !text_after(text_at(chain, "table"), UPLINK_TABLE_PREFIX);
}

/* Any rule of the table that names our links is taken for the operator's exception. */
static bool blocks_sandboxes(const json_t *objects, const json_t *chain)
{
    bool drops = text_equal(text_at(chain, "policy"), "drop");
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *rule = json_object_get(json_array_get(objects, i), "rule");
        if (!same_text(rule, "family", chain, "family") ||
            !same_text(rule, "table", chain, "table"))
            continue;
        if (names_uplinks(rule))
            return false;
        drops |= same_text(rule, "chain", chain, "name") && drops_everything(rule);
    }
    return drops;
}

static void advise_iptables(struct network_firewall_report *out, const char *program)
{
    snprintf(out->remedy, sizeof out->remedy,
             "%s -I FORWARD -i " UPLINK_HOST_PREFIX
             "+ -j ACCEPT && "
             "%s -I FORWARD -o " UPLINK_HOST_PREFIX "+ -j ACCEPT",
             program, program);
}

static void report_chain(struct network_firewall_report *out, const json_t *chain)
{
    const char *table = text_at(chain, "table");
    auto_free char *name =
        xasprintf("%s %s %s", text_at(chain, "family"), table, text_at(chain, "name"));
    snprintf(out->problem, sizeof out->problem,
             "nftables chain '%s' drops forwarded traffic, so sandboxes have no internet", name);

    if (text_equal(name, "ip filter FORWARD")) /* Docker's and ufw's */
        advise_iptables(out, "iptables");
    else if (text_equal(table, "firewalld"))
        snprintf(out->remedy, sizeof out->remedy,
                 "firewall-cmd --permanent --zone=trusted --add-interface=" UPLINK_HOST_PREFIX
                 "+ && firewall-cmd --reload");
    else
        snprintf(out->remedy, sizeof out->remedy,
                 "nft 'insert rule %s iifname \"" UPLINK_HOST_PREFIX
                 "*\" accept; "
                 "insert rule %s oifname \"" UPLINK_HOST_PREFIX "*\" accept'",
                 name, name);
}

static int check_nftables(struct network_firewall_report *out, struct error *err)
{
    json_auto_t *objects = nft_list("list ruleset", err);
    if (!objects)
        return -1;
    for (size_t i = 0; i < json_array_size(objects) && !*out->problem; i++) {
        const json_t *chain = json_object_get(json_array_get(objects, i), "chain");
        if (filters_forwarded_ipv4(chain) && blocks_sandboxes(objects, chain))
            report_chain(out, chain);
    }
    return 0;
}

/* Asking for a legacy table that is not in use would create it. */
static bool legacy_filter_is_in_use(void)
{
    auto_buffer struct buffer names = { 0 };
    return file_read(AT_FDCWD, "/proc/thread-self/net/ip_tables_names", KIB, &names,
                     &(struct error){ 0 }) == 0 &&
           strstr(buffer_text(&names), "filter");
}

static bool legacy_drops_everything(const struct ipt_entry *entry)
{
    const struct ipt_ip *ip = &entry->ip;
    if (entry->target_offset != sizeof *entry || ip->smsk.s_addr || ip->dmsk.s_addr || ip->proto ||
        *ip->iniface || *ip->outiface)
        return false;

    /* The standard target has no name, and stores a verdict V as -V - 1. */
    const struct xt_standard_target *target = (const void *)entry->elems;
    const char *name = target->target.u.user.name;
    return *name ? text_equal(name, "REJECT") : target->verdict == -NF_DROP - 1;
}

/* A built-in chain's last entry, at `underflow`, is its policy. */
static bool legacy_blocks_sandboxes(const struct ipt_getinfo *info, const char *entries)
{
    bool drops = false;
    for (size_t offset = 0; offset < info->size;) {
        const struct ipt_entry *entry = (const void *)(entries + offset);
        if (text_after(entry->ip.iniface, UPLINK_HOST_PREFIX))
            return false;
        if (offset >= info->hook_entry[NF_INET_FORWARD] &&
            offset <= info->underflow[NF_INET_FORWARD])
            drops |= legacy_drops_everything(entry);
        offset += entry->next_offset;
    }
    return drops;
}

static int check_legacy_iptables(struct network_firewall_report *out, struct error *err)
{
    auto_fd int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
    struct ipt_getinfo info = { .name = "filter" };
    socklen_t size = sizeof info;
    if (fd < 0 || getsockopt(fd, IPPROTO_IP, IPT_SO_GET_INFO, &info, &size) < 0)
        return error_system(err, "read the iptables filter table");

    size = sizeof(struct ipt_get_entries) + info.size;
    auto_free struct ipt_get_entries *table = xcalloc(1, size);
    text_copy(table->name, sizeof table->name, info.name);
    table->size = info.size;
    if (getsockopt(fd, IPPROTO_IP, IPT_SO_GET_ENTRIES, table, &size) < 0)
        return error_system(err, "read the iptables filter table");

    if (legacy_blocks_sandboxes(&info, (const char *)table->entrytable)) {
        snprintf(out->problem, sizeof out->problem,
                 "legacy iptables drops forwarded traffic, so sandboxes have no internet");
        advise_iptables(out, "iptables-legacy");
    }
    return 0;
}

int network_check_firewall(struct network_firewall_report *out, struct error *err)
{
    struct network_firewall_report report = { 0 };
    if (check_nftables(&report, err) < 0)
        return -1;
    if (!*report.problem && legacy_filter_is_in_use() && check_legacy_iptables(&report, err) < 0)
        return -1;
    *out = report;
    return 0;
}
