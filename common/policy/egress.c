#include "policy/egress.h"

#include <arpa/inet.h>

#include "base/text.h"

#define ADDRESS_END (UINT64_C(1) << 32)

static uint64_t range_end(struct address_range range)
{
    return range.first + (ADDRESS_END >> range.prefix);
}

/* The next address after `from` at which membership of `list` may change. */
static uint64_t next_edge(const struct address_list *list, uint64_t from)
{
    uint64_t edge = ADDRESS_END;
    for (const struct address_range *range = list->ranges; range < list->ranges + list->count;
         range++) {
        if (range->first > from)
            edge = MIN(edge, range->first);
        else if (range_end(*range) > from)
            edge = MIN(edge, range_end(*range));
    }
    return edge;
}

static bool covers_everything(const struct address_list *list)
{
    for (uint64_t at = 0; at < ADDRESS_END; at = next_edge(list, at))
        if (!address_list_contains(list, (uint32_t)at))
            return false;
    return true;
}

static bool is_ipv6(const char *entry)
{
    auto_free char *address = xmemdup(entry, strcspn(entry, "/"));
    const char *prefix = text_after(entry + strlen(address), "/");
    int64_t bits = 0;
    if (prefix && (!*prefix || prefix[strspn(prefix, "0123456789")] ||
                   !text_to_int(prefix, &bits) || bits > 128))
        return false;
    return inet_pton(AF_INET6, address, &(struct in6_addr){ 0 }) == 1;
}

static int add_range(struct address_list *list, const char *entry, struct error *err)
{
    if (address_range_parse(entry, strlen(entry), &list->ranges[list->count], err) < 0)
        return -1;
    list->count++;
    return 0;
}

static int add_allowed(struct egress_rules *rules, const char *entry, struct error *err)
{
    if (domain_pattern_is_valid(entry)) {
        rules->domains[rules->domain_count++] = entry;
        return 0;
    }
    if (is_ipv6(entry))
        return error_set(err, ERR_INVALID, "'%s' is IPv6, which sandboxes do not have", entry);
    if (entry[strspn(entry, "0123456789./")])
        return error_set(err, ERR_INVALID,
                         "'%.80s' is not an address, a range, a domain or a *.domain", entry);
    return add_range(&rules->allowed, entry, err);
}

static int add_denied(struct egress_rules *rules, const char *entry, struct error *err)
{
    if (domain_pattern_is_valid(entry))
        return error_set(err, ERR_INVALID, "'%s' is a domain, and those can only be allowed",
                         entry);
    return is_ipv6(entry) ? 0 : add_range(&rules->denied, entry, err); /* IPv6 is closed anyway */
}

static int check_size(const struct egress_policy *policy, struct error *err)
{
    if (policy->allow_count > EGRESS_LIST_MAX || policy->deny_count > EGRESS_LIST_MAX)
        return error_set(err, ERR_INVALID, "allowOut and denyOut can each have %d entries",
                         EGRESS_LIST_MAX);
    size_t total = 0;
    for (size_t i = 0; i < policy->allow_count; i++)
        total += strlen(policy->allow[i]);
    for (size_t i = 0; i < policy->deny_count; i++)
        total += strlen(policy->deny[i]);
    if (total > EGRESS_TEXT_MAX)
        return error_set(err, ERR_INVALID, "allowOut and denyOut together can have %d characters",
                         EGRESS_TEXT_MAX);
    return 0;
}

static int add_entries(struct egress_rules *rules, const struct egress_policy *policy,
                       struct error *err)
{
    for (size_t i = 0; i < policy->allow_count; i++)
        if (add_allowed(rules, policy->allow[i], err) < 0)
            return error_wrap(err, "allowOut");
    for (size_t i = 0; i < policy->deny_count; i++)
        if (add_denied(rules, policy->deny[i], err) < 0)
            return error_wrap(err, "denyOut");
    return 0;
}

int egress_compile(const struct egress_policy *policy, struct egress_rules *out, struct error *err)
{
    struct egress_rules rules = { 0 };
    if (check_size(policy, err) < 0 || add_entries(&rules, policy, err) < 0)
        return -1;

    bool denies_all = covers_everything(&rules.denied);
    if (rules.domain_count > 0 && !denies_all && !policy->off)
        return error_set(err, ERR_INVALID,
                         "domains in allowOut need " EGRESS_EVERYWHERE " in denyOut");

    if (policy->off || (denies_all && policy->allow_count == 0))
        rules = (struct egress_rules){ .mode = EGRESS_OFF, .denied.count = 1 };
    else if (rules.denied.count == 0 || covers_everything(&rules.allowed))
        rules.mode = EGRESS_OPEN;
    else
        rules.mode = rules.domain_count > 0 ? EGRESS_BY_NAME : EGRESS_BY_ADDRESS;
    rules.resolves_any_name =
        rules.mode == EGRESS_OPEN || (rules.mode != EGRESS_OFF && !denies_all);
    *out = rules;
    return 0;
}

bool egress_permits_address(const struct egress_rules *rules, uint32_t address)
{
    return address_list_contains(&rules->allowed, address) ||
           !address_list_contains(&rules->denied, address);
}

bool egress_permits_name(const struct egress_rules *rules, const struct domain *name)
{
    for (size_t i = 0; i < rules->domain_count; i++)
        if (domain_matches(rules->domains[i], name))
            return true;
    return false;
}

bool egress_resolves_name(const struct egress_rules *rules, const struct domain *name)
{
    return rules->resolves_any_name || egress_permits_name(rules, name);
}

size_t egress_permitted_spans(const struct egress_rules *rules,
                              struct address_span out[EGRESS_SPANS_MAX])
{
    size_t count = 0;
    for (uint64_t at = 0, end; at < ADDRESS_END; at = end) {
        end = next_edge(&rules->allowed, at);
        uint64_t denied_end = next_edge(&rules->denied, at);
        end = MIN(end, denied_end);
        if (!egress_permits_address(rules, (uint32_t)at))
            continue;
        if (count == 0 || out[count - 1].last + UINT64_C(1) != at)
            out[count++].first = (uint32_t)at;
        out[count - 1].last = (uint32_t)(end - 1);
    }
    return count;
}
