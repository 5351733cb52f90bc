#include "http/origin.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/text.h"
#include "service/region.h"

static const char *authority_of(const char *origin)
{
    const char *separator = strstr(origin, "://");
    return separator ? separator + 3 : origin;
}

static char *without_port(struct arena *arena, const char *authority)
{
    return arena_memdup(arena, authority, strcspn(authority, ":/"));
}

/* DNS rebinding needs a name that the attacker controls, so an address is always ours. */
static bool is_our_host(const struct api_settings *settings, const char *host)
{
    auto_arena struct arena arena = { 0 };
    const char *name = without_port(&arena, host);
    if (host[0] == '[' || inet_pton(AF_INET, name, &(struct in_addr){ 0 }) == 1)
        return true;

    const char *domain = without_port(&arena, settings->domain);
    const char *region = region_of_host(&arena, name, domain);
    region = region ? region : settings->region;
    const char *ours[] = {
        "localhost",
        domain,
        arena_printf(&arena, "api.%s", domain),
        arena_printf(&arena, "mcp.%s", domain),
        arena_printf(&arena, "api.%s.%s", region, domain),
        arena_printf(&arena, "mcp.%s.%s", region, domain),
    };
    for (size_t i = 0; i < ARRAY_LEN(ours); i++) {
        if (strcasecmp(name, ours[i]) == 0)
            return true;
    }
    for (size_t i = 0; i < settings->allowed_hosts.count; i++) {
        const char *allowed = authority_of(settings->allowed_hosts.items[i]);
        if (strcasecmp(name, without_port(&arena, allowed)) == 0)
            return true;
    }
    return false;
}

static bool is_listed(const struct setting_list *origins, const char *origin)
{
    for (size_t i = 0; i < origins->count; i++) {
        const char *listed = origins->items[i];
        size_t len = strlen(listed) - text_ends_with(listed, "/");
        if (strlen(origin) == len && strncasecmp(origin, listed, len) == 0)
            return true;
    }
    return false;
}

bool origin_is_host(const char *origin, const char *host)
{
    return host && strcasecmp(authority_of(origin), host) == 0;
}

int origin_check(const struct api_settings *settings, const char *host, const char *origin,
                 struct error *err)
{
    if (host && !is_our_host(settings, host))
        return error_set(err, ERR_FORBIDDEN, "the host '%s' is not in the API's --allowed-hosts",
                         host);
    if (!origin || origin_is_host(origin, host) || is_listed(&settings->allowed_origins, origin))
        return 0;
    return error_set(err, ERR_FORBIDDEN, "the origin '%s' is not in the API's --allowed-origins",
                     origin);
}
