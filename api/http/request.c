#include "http/request.h"

#include <netdb.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/text.h"

const char *request_header(const struct request *req, const char *name)
{
    return MHD_lookup_connection_value(req->connection, MHD_HEADER_KIND, name);
}

struct collector {
    struct arena *arena;
    struct pairs headers;
};

static enum MHD_Result collect(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                               const char *value)
{
    struct collector *collector = context;
    pairs_add(collector->arena, &collector->headers, name, value ? value : "");
    return MHD_YES;
}

struct pairs request_headers(struct request *req)
{
    struct collector collector = { &req->arena };
    MHD_get_connection_values(req->connection, MHD_HEADER_KIND, collect, &collector);
    return collector.headers;
}

const char *request_key(const struct request *req)
{
    const char *key = request_header(req, "X-API-Key");
    const char *authorization = request_header(req, "Authorization");
    if (text_is_empty(key) && authorization && strncasecmp(authorization, "Bearer ", 7) == 0)
        return authorization + 7 + strspn(authorization + 7, " ");
    return key;
}

const char *request_client(struct request *req)
{
    const struct sockaddr *address =
        MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    char text[NI_MAXHOST];
    if (!address || getnameinfo(address, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                                NI_NUMERICHOST) != 0)
        return "unknown";
    return arena_strdup(&req->arena, text);
}

bool request_is_secure(const struct request *req)
{
    return MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
}

bool request_wants_page(const struct request *req)
{
    const char *accept = request_header(req, "Accept");
    return accept && strstr(accept, "text/html");
}

int basic_parse(struct arena *arena, const char *header, struct pair *out)
{
    if (!header || strncasecmp(header, "Basic ", 6) != 0)
        return 0;
    auto_buffer struct buffer plain = { 0 };
    if (!base64_decode(&plain, header + 6, strlen(header + 6)) ||
        strlen(buffer_text(&plain)) != plain.len)
        return -1;
    char *password = arena_strdup(arena, buffer_text(&plain));
    const char *user = strsep(&password, ":");
    *out = (struct pair){ user, password ?: "" };
    return 1;
}

static const char *unescape(struct arena *arena, const char *text)
{
    auto_buffer struct buffer plain = { 0 };
    bool valid = percent_decode(&plain, text, strlen(text), true);
    return valid ? arena_strdup(arena, buffer_text(&plain)) : NULL;
}

int form_parse(struct arena *arena, const char *text, struct pairs *out, struct error *err)
{
    int result = 0;
    for (char *rest = arena_strdup(arena, text), *value; (value = strsep(&rest, "&"));) {
        const char *name = unescape(arena, strsep(&value, "="));
        const char *plain = unescape(arena, value ? value : "");
        if (!name || !plain)
            result = error_set(err, ERR_INVALID, "a parameter must not hold a NUL character");
        else if (*name)
            pairs_add(arena, out, name, plain);
    }
    return result;
}

int request_parse_target(struct request *req, struct error *err)
{
    char *query = arena_strdup(&req->arena, req->target);
    req->path = strsep(&query, "?");
    return form_parse(&req->arena, query, &req->query, err);
}

int request_check_framing(struct request *req, struct error *err)
{
    struct pairs headers = request_headers(req);
    size_t framings = 0;
    for (size_t i = 0; i < headers.count; i++) {
        bool is_encoding = strcasecmp(headers.items[i].key, "Transfer-Encoding") == 0;
        if (is_encoding && strcasecmp(headers.items[i].value, "chunked") != 0)
            return error_set(err, ERR_INVALID, "Transfer-Encoding must be chunked");
        framings += is_encoding || strcasecmp(headers.items[i].key, "Content-Length") == 0;
    }
    if (framings > 1)
        return error_set(err, ERR_INVALID, "send one Content-Length or Transfer-Encoding, not two");
    return 0;
}
