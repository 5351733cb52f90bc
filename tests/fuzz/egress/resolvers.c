/* resolv.conf and --dns. Addresses are only read, and never looked up or dialled. */
#include "egress/resolvers.h"
#include "fuzz.h"

static void check_list(const struct resolvers *resolvers)
{
    assert(resolvers->count <= RESOLVERS_MAX);
    for (size_t i = 0; i < resolvers->count; i++) {
        int family = resolvers->list[i].address.ss_family;
        assert(family == AF_INET || family == AF_INET6);
    }
}

void fuzz(struct bytes input, struct arena *arena)
{
    const char *text = take_text(&input, arena);
    struct resolvers resolvers;
    resolvers_parse_conf(text, &resolvers);
    assert(resolvers.count > 0);
    check_list(&resolvers);

    struct error err = { 0 };
    if (succeeds(resolvers_parse_setting(text, &resolvers, &err), &err))
        check_list(&resolvers);
}
