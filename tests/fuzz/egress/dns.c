/* A sandbox's question or a resolver's reply. What we write of them reads back the same. */
#include "egress/lookup.h"
#include "fuzz.h"

static void check_question(const uint8_t *request, size_t len, struct arena *arena)
{
    enum dns_code code = dns_judge(request, len);
    uint8_t *refusal = arena_alloc(arena, len);
    assert(dns_is_reply_to(request, refusal, dns_write_failure(request, len, code, refusal)));

    struct domain name, again;
    bool wants_addresses;
    if (code != DNS_NO_ERROR || !lookup_read_request(request, len, &name, &wants_addresses))
        return;
    uint8_t *own = arena_alloc(arena, LOOKUP_MESSAGE_MAX);
    size_t own_len = lookup_write_request(&name, 1, own);
    assert(dns_judge(own, own_len) == DNS_NO_ERROR);
    assert(lookup_read_request(own, own_len, &again, &wants_addresses) && wants_addresses);
    assert(text_equal(again.text, name.text));

    const struct lookup most = { .ttl_s = 9, .count = LOOKUP_ADDRESSES_MAX, .addresses = { 1, 2 } };
    struct lookup read = lookup_read_reply(own, lookup_write_reply(request, len, &most, own));
    assert(read.code == DNS_NO_ERROR && read.ttl_s == most.ttl_s && read.count == most.count);
    assert(memcmp(read.addresses, most.addresses, sizeof most.addresses) == 0);
}

void fuzz(struct bytes input, struct arena *arena)
{
    if (dns_is_request(input.data, input.len))
        check_question(input.data, input.len, arena);
    else if (input.len >= DNS_HEADER_SIZE)
        assert(lookup_read_reply(input.data, input.len).count <= LOOKUP_ADDRESSES_MAX);
}
