/* Which IPv4 addresses a sandbox may send to. Pure functions, safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define ADDRESS_RANGE_TEXT_SIZE sizeof "255.255.255.255/32"
#define ADDRESS_LIST_MAX 256

/* Addresses are in host byte order. */
struct address_range {
    uint32_t first;
    unsigned prefix;
};

struct address_list {
    size_t count;
    struct address_range ranges[ADDRESS_LIST_MAX];
};

/* An address is closed if it is in `denied`, or in `special` and not in `opened`. */
struct address_policy {
    struct address_list denied;  /* what the operator closed, and what nobody can open */
    struct address_list opened;  /* by the operator */
    struct address_list special; /* private, link-local and the like */
};

/* Takes "10.0.0.0/8" or one address; `text` needs no terminator. Bits past the prefix are an error.
 */
int address_range_parse(const char *text, size_t length, struct address_range *out,
                        struct error *err);
void address_range_format(struct address_range range, char out[ADDRESS_RANGE_TEXT_SIZE]);

bool address_list_contains(const struct address_list *list, uint32_t address);

/* `allow` and `deny` are the operator's comma-separated ranges, and may be NULL. */
int address_policy_init(struct address_policy *out, const char *allow, const char *deny,
                        struct error *err);
bool address_policy_permits(const struct address_policy *policy, uint32_t address);
