/* Host and Origin: only a name under the domain leads anywhere, and a preview is never the API. */
#include <strings.h>

#include "base/id.h"
#include "fuzz.h"
#include "http/address.h"
#include "http/origin.h"
#include "service/region.h"

#define DOMAIN "box.test"

void fuzz(struct bytes input, struct arena *arena)
{
    const struct api_settings settings = { .domain = DOMAIN ":7443", .region = "eu" };
    const char *host = take_line(&input, arena), *origin = take_line(&input, arena);
    struct port_address address = address_of_host(arena, host, settings.domain);
    const char *slug = slug_of_host(arena, host, settings.domain);
    const char *region = region_of_host(arena, host, settings.domain);

    assert(!(address.sandbox_id && slug));
    assert(!address.sandbox_id || (id_is_valid(address.sandbox_id) && address.port > 0));
    assert(!slug || id_is_valid(slug));
    assert(!(address.sandbox_id || slug || region) || strcasestr(host, "." DOMAIN));

    struct error err = { 0 };
    if (succeeds(origin_check(&settings, host, origin, &err), &err)) {
        assert(!address.sandbox_id && !slug);
        assert(strcasecmp(origin + strlen(origin) - MIN(strlen(host), strlen(origin)), host) == 0);
    }
}
