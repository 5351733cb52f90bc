#include "egress/forwarder.h"

#include "base/clock.h"
#include "egress/report.h"

#define CONNECTION_IDLE_MS 10000

static struct lookup look_up_if_permitted(const struct resolvers *resolvers,
                                          const struct rules_file *sandbox, const uint8_t *request,
                                          size_t len)
{
    enum dns_code objection = dns_judge(request, len);
    if (objection != DNS_NO_ERROR)
        return (struct lookup){ objection };

    struct domain name;
    bool wants_addresses;
    if (!lookup_read_request(request, len, &name, &wants_addresses)) {
        report_denial(sandbox, "denied a DNS lookup of something that is no host name");
        return (struct lookup){ DNS_REFUSED };
    }
    if (!egress_resolves_name(&sandbox->rules, &name)) {
        report_denial(sandbox, "denied a DNS lookup of %s", name.text);
        return (struct lookup){ DNS_REFUSED };
    }
    return wants_addresses ? upstream_lookup(resolvers, &name) : (struct lookup){ DNS_NO_ERROR };
}

size_t forwarder_answer(const struct resolvers *resolvers, unsigned slot, int type,
                        const uint8_t *request, size_t len, uint8_t reply[DNS_MESSAGE_MAX])
{
    struct error err;
    auto_rules_file struct rules_file *sandbox = rules_file_read(EGRESS_FD_RULES, slot, &err);
    if (!sandbox && err.code != ERR_NOT_FOUND)
        return dns_write_failure(request, len, DNS_SERVER_FAILURE, reply);
    if (!sandbox || sandbox->rules.resolves_any_name)
        return upstream_answer(resolvers, type, request, len, reply);

    struct lookup found = look_up_if_permitted(resolvers, sandbox, request, len);
    return lookup_write_reply(request, len, &found, reply);
}

void forwarder_serve(const struct resolvers *resolvers, unsigned slot, int connection)
{
    uint8_t request[DNS_QUERY_MAX], reply[DNS_MESSAGE_MAX];
    for (;;) {
        ssize_t got =
            dns_stream_read(connection, request, sizeof request, deadline_in(CONNECTION_IDLE_MS));
        if (got < 0 || !dns_is_request(request, (size_t)got))
            return;
        size_t len = forwarder_answer(resolvers, slot, SOCK_STREAM, request, (size_t)got, reply);
        if (dns_stream_write(connection, reply, len, deadline_in(CONNECTION_IDLE_MS)) < 0)
            return;
    }
}
