#include "policy/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8 | (d))

static const struct address_list never_open = {
    .count = 5,
    .ranges = {
        { IPV4(0, 0, 0, 0), 8 },      /* this network */
        { IPV4(127, 0, 0, 0), 8 },    /* loopback */
        { IPV4(169, 254, 0, 0), 17 }, /* Paddock's own links */
        { IPV4(224, 0, 0, 0), 4 },    /* multicast */
        { IPV4(255, 255, 255, 255), 32 },
    },
};

/* The documentation ranges are missing on purpose: they lead nowhere but to test hosts. */
static const struct address_list special = {
    .count = 10,
    .ranges = {
        { IPV4(10, 0, 0, 0), 8 },
        { IPV4(100, 64, 0, 0), 10 },    /* carrier NAT, overlay networks */
        { IPV4(168, 63, 129, 16), 32 }, /* Azure's host agent, though it looks public */
        { IPV4(169, 254, 0, 0), 16 },   /* link-local, cloud metadata */
        { IPV4(172, 16, 0, 0), 12 },
        { IPV4(192, 0, 0, 0), 24 },   /* protocol assignments */
        { IPV4(192, 88, 99, 0), 24 }, /* 6to4 relays, a way into IPv6 */
        { IPV4(192, 168, 0, 0), 16 },
        { IPV4(198, 18, 0, 0), 15 }, /* benchmarking */
        { IPV4(240, 0, 0, 0), 4 },   /* reserved, yet used by some clusters */
    },
};

static uint32_t prefix_mask(unsigned prefix)
{
    return prefix == 0 ? 0 : UINT32_MAX << (32 - prefix);
}

static bool range_contains(struct address_range range, uint32_t address)
{
    return (address & prefix_mask(range.prefix)) == range.first;
}

static bool parse_prefix(const char *text, unsigned *out)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 2 || text[digits] != '\0')
        return false;
    *out = (unsigned)strtoul(text, NULL, 10);
    return *out <= 32;
}

static bool parse_range(const char *text, size_t length, struct address_range *out)
{
    char copy[ADDRESS_RANGE_TEXT_SIZE] = "";
    if (length >= sizeof copy || memchr(text, '\0', length))
        return false;
    memcpy(copy, text, length);

    out->prefix = 32;
    char *slash = strchr(copy, '/');
    if (slash) {
        *slash = '\0';
        if (!parse_prefix(slash + 1, &out->prefix))
            return false;
    }

    struct in_addr address;
    if (inet_pton(AF_INET, copy, &address) != 1)
        return false;
    out->first = ntohl(address.s_addr);
    return true;
}

int address_range_parse(const char *text, size_t length, struct address_range *out,
                        struct error *err)
{
    int shown = length < 64 ? (int)length : 64;
    struct address_range range;
    if (!parse_range(text, length, &range))
        return error_set(err, ERR_INVALID,
                         "'%.*s' is not an IPv4 address or a range such as 10.0.0.0/8", shown,
                         text);

    /* Guessing between the one address and its whole range could open too much. */
    if (range.first & ~prefix_mask(range.prefix)) {
        char meant[ADDRESS_RANGE_TEXT_SIZE];
        range.first &= prefix_mask(range.prefix);
        address_range_format(range, meant);
        return error_set(err, ERR_INVALID, "'%.*s' has bits set past its prefix; its range is %s",
                         shown, text, meant);
    }

    *out = range;
    return 0;
}

void address_range_format(struct address_range range, char out[ADDRESS_RANGE_TEXT_SIZE])
{
    struct in_addr address = { .s_addr = htonl(range.first) };
    inet_ntop(AF_INET, &address, out, ADDRESS_RANGE_TEXT_SIZE);
    size_t used = strlen(out);
    snprintf(out + used, ADDRESS_RANGE_TEXT_SIZE - used, "/%u", range.prefix);
}

bool address_list_contains(const struct address_list *list, uint32_t address)
{
    for (size_t i = 0; i < list->count; i++)
        if (range_contains(list->ranges[i], address))
            return true;
    return false;
}

static int list_append(struct address_list *list, const char *text, struct error *err)
{
    static const char separators[] = ", ";
    size_t room = ADDRESS_LIST_MAX - list->count;

    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        if (list->count == ADDRESS_LIST_MAX)
            return error_set(err, ERR_INVALID, "more than %zu ranges in one list", room);
        if (address_range_parse(text, length, &list->ranges[list->count], err) < 0)
            return -1;
        list->count++;
        text += length;
    }
    return 0;
}

static bool can_be_opened(struct address_range range)
{
    for (size_t i = 0; i < never_open.count; i++) {
        struct address_range fixed = never_open.ranges[i];
        if (range.prefix >= fixed.prefix && range_contains(fixed, range.first))
            return false;
    }
    return true;
}

int address_policy_init(struct address_policy *out, const char *allow, const char *deny,
                        struct error *err)
{
    struct address_policy policy = { .denied = never_open, .special = special };
    if (list_append(&policy.opened, allow, err) < 0 || list_append(&policy.denied, deny, err) < 0)
        return -1;

    for (size_t i = 0; i < policy.opened.count; i++) {
        if (can_be_opened(policy.opened.ranges[i]))
            continue;
        char text[ADDRESS_RANGE_TEXT_SIZE];
        address_range_format(policy.opened.ranges[i], text);
        return error_set(err, ERR_INVALID,
                         "%s cannot be opened: it is loopback, multicast or Paddock's own", text);
    }

    *out = policy;
    return 0;
}

bool address_policy_permits(const struct address_policy *policy, uint32_t address)
{
    if (address_list_contains(&policy->denied, address))
        return false;
    return address_list_contains(&policy->opened, address) ||
           !address_list_contains(&policy->special, address);
}
