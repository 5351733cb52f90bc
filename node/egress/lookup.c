#include "egress/lookup.h"

#include <arpa/nameser.h>
#include <string.h>

#define NAME_OF_QUESTION (NS_CMPRSFLGS << 8 | DNS_HEADER_SIZE) /* a pointer to it */
#define RECURSION_DESIRED 0x0100
#define ANSWER_COUNT_OFFSET 6

static uint8_t *put_u16(uint8_t *at, unsigned value)
{
    ns_put16(value, at);
    return at + NS_INT16SZ;
}

static uint8_t *put_u32(uint8_t *at, uint32_t value)
{
    ns_put32(value, at);
    return at + NS_INT32SZ;
}

/* A dot or an odd byte within a label comes out with a backslash, which no host name has. */
bool lookup_read_request(const uint8_t *request, size_t len, struct domain *name,
                         bool *wants_addresses)
{
    char text[NS_MAXDNAME];
    const uint8_t *question = request + DNS_HEADER_SIZE;
    int name_len = ns_name_uncompress(request, request + len, question, text, sizeof text);
    if (name_len < 0 || !domain_parse(text, strlen(text), name))
        return false;
    *wants_addresses = ns_get16(question + name_len) == ns_t_a &&
                       ns_get16(question + name_len + NS_INT16SZ) == ns_c_in;
    return true;
}

size_t lookup_write_request(const struct domain *name, uint16_t id, uint8_t out[LOOKUP_MESSAGE_MAX])
{
    const unsigned header[] = { id, RECURSION_DESIRED, 1, 0, 0, 0 };
    uint8_t *at = out;
    for (size_t i = 0; i < DNS_HEADER_SIZE / NS_INT16SZ; i++)
        at = put_u16(at, header[i]);
    at += ns_name_compress(name->text, at, NS_MAXCDNAME, NULL, NULL);
    at = put_u16(at, ns_t_a);
    return put_u16(at, ns_c_in) - out;
}

size_t lookup_write_reply(const uint8_t *request, size_t len, const struct lookup *found,
                          uint8_t out[LOOKUP_MESSAGE_MAX])
{
    uint8_t *at = out + dns_write_failure(request, len, found->code, out);
    put_u16(out + ANSWER_COUNT_OFFSET, (unsigned)found->count);
    for (size_t i = 0; i < found->count; i++) {
        at = put_u16(at, NAME_OF_QUESTION);
        at = put_u16(at, ns_t_a);
        at = put_u16(at, ns_c_in);
        at = put_u32(at, found->ttl_s);
        at = put_u16(at, NS_INADDRSZ);
        at = put_u32(at, found->addresses[i]);
    }
    return at - out;
}

struct lookup lookup_read_reply(const uint8_t *reply, size_t len)
{
    const struct lookup failure = { DNS_SERVER_FAILURE, .is_truncated = dns_is_truncated(reply) };
    ns_msg message;
    if (failure.is_truncated || ns_initparse(reply, (int)len, &message) < 0)
        return failure;

    struct lookup found = { .code = ns_msg_getflag(message, ns_f_rcode), .ttl_s = INT32_MAX };
    for (int i = 0; i < ns_msg_count(message, ns_s_an) && found.count < LOOKUP_ADDRESSES_MAX; i++) {
        ns_rr record;
        if (ns_parserr(&message, ns_s_an, i, &record) < 0)
            return failure;
        if (ns_rr_ttl(record) < found.ttl_s)
            found.ttl_s = ns_rr_ttl(record);
        if (ns_rr_type(record) == ns_t_a && ns_rr_class(record) == ns_c_in &&
            ns_rr_rdlen(record) == NS_INADDRSZ)
            found.addresses[found.count++] = (uint32_t)ns_get32(ns_rr_rdata(record));
    }
    return found;
}
