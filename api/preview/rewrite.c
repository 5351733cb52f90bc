#include "preview/rewrite.h"

#include <strings.h>

#include "base/text.h"
#include "service/port.h"

static bool is_named(struct pair header, const char *name)
{
    return strcasecmp(header.key, name) == 0;
}

static bool is_among(struct pair header, const char *const *names)
{
    while (*names && !is_named(header, *names))
        names++;
    return *names;
}

bool connection_lists(const struct pairs *headers, const char *option)
{
    for (size_t i = 0; i < headers->count; i++) {
        const char *at = is_named(headers->items[i], "Connection") ? headers->items[i].value : "";
        for (size_t len; (len = strcspn(at += strspn(at, ", \t"), ", \t")); at += len) {
            if (len == strlen(option) && strncasecmp(at, option, len) == 0)
                return true;
        }
    }
    return false;
}

static bool is_hop_by_hop(const struct pairs *headers, struct pair header)
{
    static const char *const names[] = {
        "Connection",          "Keep-Alive", "Proxy-Connection",
        "Proxy-Authorization", "TE",         "Trailer",
        "Transfer-Encoding",   "Upgrade",    NULL,
    };
    return is_among(header, names) || connection_lists(headers, header.key);
}

/* Splits at `separator`, and joins again all but the parts that start with `prefix`. */
static const char *without_part(struct arena *arena, const char *text, const char *separator,
                                const char *prefix, const char **removed)
{
    auto_buffer struct buffer kept = { 0 };
    bool is_first = true;
    for (char *rest = arena_strdup(arena, text), *part; (part = strsep(&rest, separator));) {
        const char *value = text_after(part + strspn(part, " "), prefix);
        if (value)
            *removed = value;
        else
            buffer_printf(&kept, "%s%s", is_first ? "" : separator, part);
        is_first &= value != NULL;
    }
    return text_trim(arena_strdup(arena, buffer_text(&kept)));
}

const char *target_without_token(struct arena *arena, const char *target)
{
    const char *mark = strchr(target, '?'), *token = NULL;
    const char *query =
        mark ? without_part(arena, mark + 1, "&", PORT_TOKEN_PARAMETER "=", &token) : NULL;
    if (!token)
        return target;
    return arena_printf(arena, "%.*s%s%s", (int)(mark - target), target, *query ? "?" : "", query);
}

const char *cookie_find_ours(struct arena *arena, const struct pairs *headers)
{
    const char *token = NULL;
    for (size_t i = 0; i < headers->count; i++) {
        if (is_named(headers->items[i], "Cookie"))
            without_part(arena, headers->items[i].value, ";", PREVIEW_COOKIE "=", &token);
    }
    return token;
}

/* Apps use these headers as well, so Paddock's keys and tokens are told by how they begin. */
static bool holds_our_secret(struct pair header)
{
    static const char *const names[] = { "Authorization", "X-Access-Token", "X-API-Key", NULL };
    const char *space = strrchr(header.value, ' '), *secret = space ? space + 1 : header.value;
    return is_among(header, names) && (text_after(secret, "e2b_") || text_after(secret, "pdk_"));
}

/* NULL if the header is dropped. */
static const char *forwarded_value(const struct outgoing *request, struct arena *arena,
                                   struct pair header)
{
    static const char *const replaced[] = {
        "Host",
        "Expect",
        "X-Forwarded-For",
        "X-Forwarded-Host",
        "X-Forwarded-Proto",
        "Forwarded",
        "E2b-Sandbox-Id",
        "E2b-Sandbox-Port",
        PREVIEW_TOKEN_HEADER,
        NULL,
    };
    /* These frame the message, whatever Connection may claim about them. */
    if (is_named(header, "Content-Length") || is_named(header, "Transfer-Encoding"))
        return header.value;
    if (is_named(header, "Upgrade"))
        return request->is_upgrade ? header.value : NULL;
    if (is_hop_by_hop(&request->headers, header) || is_among(header, replaced) ||
        holds_our_secret(header))
        return NULL;

    if (is_named(header, "Referer"))
        return target_without_token(arena, header.value);
    if (!is_named(header, "Cookie"))
        return header.value;
    const char *ours = NULL;
    const char *rest = without_part(arena, header.value, ";", PREVIEW_COOKIE "=", &ours);
    return *rest ? rest : NULL;
}

static bool is_word(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    while (*at > ' ' && *at != 0x7f)
        at++;
    return !*at && *text;
}

int rewrite_request(const struct outgoing *request, struct arena *arena, struct buffer *out,
                    struct error *err)
{
    if (!is_word(request->method) || !is_word(request->target) || !is_word(request->host))
        return error_set(err, ERR_INVALID, "The request holds a space or control character");
    buffer_printf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", request->method,
                  target_without_token(arena, request->target), request->host);

    bool is_secure = request->is_secure;
    for (size_t i = 0; i < request->headers.count; i++) {
        struct pair header = request->headers.items[i];
        if (!is_word(header.key) || strpbrk(header.value, "\r\n"))
            return error_set(err, ERR_INVALID, "A header holds a space or control character");
        const char *value = forwarded_value(request, arena, header);
        if (value)
            buffer_printf(out, "%s: %s\r\n", header.key, value);
        else if (is_named(header, "Host"))
            buffer_printf(out, "X-Forwarded-Host: %s\r\n", header.value);
        /* A load balancer in front may have ended TLS. */
        is_secure |= is_named(header, "X-Forwarded-Proto") && text_equal(header.value, "https");
    }
    buffer_printf(out, "X-Forwarded-For: %s\r\nX-Forwarded-Proto: %s\r\n%s\r\n", request->client,
                  is_secure ? "https" : "http",
                  request->is_upgrade ? "Connection: Upgrade\r\n" : "");
    return 0;
}

bool rewrite_keeps_reply_header(const struct pairs *headers, struct pair header)
{
    if (is_named(header, "Set-Cookie") && text_after(header.value, PREVIEW_COOKIE "="))
        return false;
    return !is_named(header, "Content-Length") && !is_hop_by_hop(headers, header);
}
