#include "http/request.h"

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

static const char *unescape(struct arena *arena, const char *text)
{
    auto_buffer struct buffer plain = { 0 };
    bool valid = percent_decode(&plain, text, strlen(text), true);
    return valid ? arena_strdup(arena, buffer_text(&plain)) : NULL;
}

int request_parse_target(struct request *req, struct error *err)
{
    char *rest = arena_strdup(&req->arena, req->target);
    req->path = strsep(&rest, "?");

    for (char *value; (value = strsep(&rest, "&"));) {
        const char *name = unescape(&req->arena, strsep(&value, "="));
        const char *text = unescape(&req->arena, value ? value : "");
        if (!name || !text)
            return error_set(err, ERR_INVALID, "the query must not hold a NUL character");
        if (*name)
            pairs_add(&req->arena, &req->query, name, text);
    }
    return 0;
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
