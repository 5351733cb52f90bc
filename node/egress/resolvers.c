#include "egress/resolvers.h"

#include <netdb.h>

#include "base/text.h"

static const char dns_port[] = "53";

static bool add(struct resolvers *resolvers, const char *host, const char *port)
{
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
    struct addrinfo *found = NULL;
    if (resolvers->count == RESOLVERS_MAX || getaddrinfo(host, port, &hints, &found) != 0)
        return false;

    struct resolver *resolver = &resolvers->list[resolvers->count++];
    memcpy(&resolver->address, found->ai_addr, found->ai_addrlen);
    resolver->address_len = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static bool add_with_port(struct resolvers *resolvers, const char *text)
{
    auto_free char *copy = xstrdup(text);
    char *host = copy + (copy[0] == '[');
    char *host_end = host == copy ? strchr(host, ':') : strstr(host, "]:");
    if (!host_end)
        return false;

    const char *port = strchr(host_end, ':') + 1;
    *host_end = '\0';
    return text_to_port(port, &(uint16_t){ 0 }) && add(resolvers, host, port);
}

int resolvers_parse_setting(const char *text, struct resolvers *out, struct error *err)
{
    struct resolvers resolvers = { 0 };
    auto_free char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ", "));) {
        if (!*item)
            continue;
        if (resolvers.count == RESOLVERS_MAX)
            return error_set(err, ERR_INVALID, "--dns: more than %d servers", RESOLVERS_MAX);
        if (!add(&resolvers, item, dns_port) && !add_with_port(&resolvers, item))
            return error_set(err, ERR_INVALID,
                             "--dns: '%s' is not an IP address with an optional port", item);
    }
    *out = resolvers;
    return 0;
}

void resolvers_parse_conf(const char *text, struct resolvers *out)
{
    out->count = 0;
    auto_free char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (!text_equal(strsep(&line, " \t"), "nameserver") || !line)
            continue;
        line += strspn(line, " \t");
        add(out, strsep(&line, " \t\r;#"), dns_port);
    }
    if (out->count == 0)
        add(out, "127.0.0.1", dns_port);
}
