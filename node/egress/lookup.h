/*
 * DNS for sandboxes that may resolve only some names. No byte of their messages is passed on: the
 * question is asked anew, so its id, case, type, options and padding can carry nothing out. Pure.
 */
#pragma once

#include "egress/dns.h"
#include "policy/domain.h"

#define LOOKUP_ADDRESSES_MAX 14 /* with the longest name, a reply still fits in 512 bytes */
#define LOOKUP_MESSAGE_MAX 512

struct lookup {
    enum dns_code code;
    bool is_truncated;
    uint32_t ttl_s;
    size_t count;
    uint32_t addresses[LOOKUP_ADDRESSES_MAX]; /* in host byte order */
};

/* For a request that dns_judge has passed. False if it asks for something that is no host name. */
bool lookup_read_request(const uint8_t *request, size_t len, struct domain *name,
                         bool *wants_addresses);
/* These two return the length. */
size_t lookup_write_request(const struct domain *name, uint16_t id,
                            uint8_t out[LOOKUP_MESSAGE_MAX]);
size_t lookup_write_reply(const uint8_t *request, size_t len, const struct lookup *found,
                          uint8_t out[LOOKUP_MESSAGE_MAX]);
/* The IPv4 addresses in a resolver's reply, wherever its aliases lead. */
struct lookup lookup_read_reply(const uint8_t *reply, size_t len);
