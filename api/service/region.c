#include "service/region.h"

#include "base/text.h"
#include "store/cluster.h"

const char *region_domain(const struct call *call, const char *region)
{
    const char *domain = call->app->settings.domain;
    return text_equal(region, UNNAMED_REGION) ? domain
                                              : arena_printf(call->arena, "%s.%s", region, domain);
}

const char *region_of_host(struct arena *arena, const char *host, const char *domain)
{
    char *name = text_lower(arena_memdup(arena, host, strcspn(host, ":")));
    strsep(&name, ".");
    const char *region = strsep(&name, ".");
    size_t len = strcspn(domain, ":");
    return name && strlen(name) == len && strncasecmp(name, domain, len) == 0 ? region : NULL;
}

int region_enter(struct call *call, const char *region, struct error *err)
{
    if (text_equal(region, call_region(call)))
        return 0;
    const char **known;
    size_t count;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_regions_list(db, call->arena, &known, &count, err) < 0)
        return -1;

    auto_buffer struct buffer hosts = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (text_equal(known[i], region)) {
            call->region = known[i];
            return 0;
        }
        buffer_printf(&hosts, "%sapi.%s", i ? ", " : "; use ", region_domain(call, known[i]));
    }
    return error_set(err, ERR_NOT_FOUND, "there is no region '%s'%s", region, buffer_text(&hosts));
}
