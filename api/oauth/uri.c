#include "oauth/uri.h"

#include <strings.h>

#include "base/text.h"

#define MAX_URI_LEN 2000
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"

/* The length of the loopback name that `authority` begins with, else 0. */
static size_t loopback_len(const char *authority)
{
    static const char *const names[] = { "127.0.0.1", "[::1]", "localhost" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *rest = text_after(authority, names[i]);
        if (rest && strchr(":/?", *rest))
            return rest - authority;
    }
    return 0;
}

bool host_is_plain(const char *host)
{
    return *host && !host[strspn(host, HOST_CHARACTERS)];
}

bool host_is_loopback(const char *host)
{
    auto_free char *name = xmemdup(host, strcspn(host, ":"));
    return loopback_len(host) > 0 || text_ends_with(name, ".localhost");
}

static const char *skip_port(const char *text)
{
    return *text == ':' ? text + 1 + strspn(text + 1, "0123456789") : text;
}

/* What follows the host and port of a loopback URI, else NULL. */
static const char *loopback_rest(const char *uri)
{
    const char *authority = text_after(uri, "http://");
    size_t len = authority ? loopback_len(authority) : 0;
    const char *rest = len ? skip_port(authority + len) : NULL;
    return rest && strchr("/?", *rest) ? rest : NULL;
}

/* Browsers and parsers disagree about anything looser than this, such as user@ or a backslash. */
static bool is_plain(const char *uri)
{
    const char *authority = strstr(uri, "://");
    size_t len = authority ? strspn(authority + 3, HOST_CHARACTERS) : 0;
    if (len == 0 || !strchr("/?", authority[3 + len]) || strlen(uri) > MAX_URI_LEN)
        return false;
    for (const unsigned char *at = (const unsigned char *)uri; *at; at++) {
        if (*at <= ' ' || *at >= 0x7f || *at == '#' || *at == '\\')
            return false;
    }
    return true;
}

int redirect_check(const char *uri, const struct setting_list *schemes, struct error *err)
{
    if (!is_plain(uri))
        return error_set(err, ERR_INVALID, "'%.200s' is not a plain absolute URI", uri);
    bool allowed = text_after(uri, "https://") || loopback_rest(uri);
    for (size_t i = 0; i < schemes->count; i++) {
        const char *rest = text_after(uri, schemes->items[i]);
        allowed |= rest && text_after(rest, "://");
    }
    if (!allowed)
        return error_set(err, ERR_INVALID,
                         "'%.200s' is not HTTPS, loopback or one of the API's --oauth-schemes",
                         uri);
    return 0;
}

static bool same_but_for_port(const char *a, const char *b)
{
    size_t through_host =
        loopback_rest(a) ? strlen("http://") + loopback_len(a + strlen("http://")) : 0;
    return text_equal(loopback_rest(a), loopback_rest(b)) && strncmp(a, b, through_host) == 0;
}

bool redirect_is_registered(const char *registered, const char *uri)
{
    auto_free char *copy = xstrdup(registered);
    for (char *rest = copy, *candidate; (candidate = strsep(&rest, " "));) {
        if (text_equal(candidate, uri) || same_but_for_port(candidate, uri))
            return true;
    }
    return false;
}

bool redirect_is_local(const char *uri)
{
    return !text_after(uri, "https://");
}

const char *redirect_place(struct arena *arena, const char *uri)
{
    const char *authority = strstr(uri, "://") + 3;
    const char *start = text_after(uri, "http") ? authority : uri;
    return arena_memdup(arena, start, authority + strcspn(authority, "/?") - start);
}

bool resource_is_ours(const char *resource, const char *origin)
{
    size_t len = strlen(origin);
    if (strncasecmp(resource, origin, len) != 0 || strchr(resource, '#'))
        return false;
    const char *path = resource + len, *below = text_after(path, "/mcp");
    return !*path || text_equal(path, "/") || (below && (!*below || *below == '/'));
}
