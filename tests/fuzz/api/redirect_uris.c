/* OAuth's redirects: libcurl finds in an accepted one the host that the person was shown. */
#include <curl/curl.h>
#include <strings.h>

#include "fuzz.h"
#include "oauth/uri.h"

/* NULL if libcurl takes it for no URL. */
static const char *host_of(const char *uri, struct arena *arena)
{
    CURLU *url = curl_url();
    char *host = NULL;
    if (curl_url_set(url, CURLUPART_URL, uri, 0) == CURLUE_OK)
        curl_url_get(url, CURLUPART_HOST, &host, 0);
    curl_url_cleanup(url);
    arena_defer(arena, curl_free, host);
    return host;
}

void fuzz(struct bytes input, struct arena *arena)
{
    const struct setting_list schemes = { (const char *[]){ "app" }, 1 };
    const char *uri = take_line(&input, arena), *asked = take_line(&input, arena);
    assert(!resource_is_ours(uri, "https://box.test") ||
           strcasecmp(host_of(uri, arena) ?: "box.test", "box.test") == 0);

    struct error err = { 0 };
    if (!succeeds(redirect_check(uri, &schemes, &err), &err))
        return;
    assert(redirect_is_registered(uri, uri));
    const char *host = host_of(uri, arena), *place = redirect_place(arena, uri);
    if (!host)
        return;
    assert(text_equal(host_of(arena_printf(arena, "http://%s/", place), arena), host));
    assert(!text_after(uri, "http:") || host_is_loopback(host));
    assert(!redirect_is_registered(uri, asked) || text_equal(host_of(asked, arena) ?: host, host));
}
