#include "http/request.h"

#include <netdb.h>
#include <strings.h>

#include "base/clock.h"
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

static struct peer *peer_of(struct request *req)
{
    return MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
        ->socket_context;
}

int request_take_seat(struct request *req, const char *party, struct error *err)
{
    struct crowd *crowd = &req->call.app->crowd;
    if (crowd_serve(crowd, &peer_of(req)->seat, party))
        return 0;
    req->call.retry_after_s = 1;
    return error_set(err, ERR_LIMIT,
                     "this API serves %zu requests at once, and you have your share of them: close "
                     "some streams",
                     crowd_most_served(crowd));
}

void request_allow_time(struct request *req, int64_t duration_s)
{
    peer_of(req)->seat.deadline = deadline_in(duration_s * 1000);
}

static struct keepsake *keepsake_of(struct request *req)
{
    return &peer_of(req)->keepsake;
}

void keepsake_release(struct keepsake *keepsake)
{
    if (keepsake->thing)
        keepsake->release(TAKE(keepsake->thing));
}

void request_keep(struct request *req, void *thing, void (*release)(void *thing))
{
    keepsake_release(keepsake_of(req));
    *keepsake_of(req) = (struct keepsake){ thing, release };
}

/* The library starts counting afresh only on the way from no timeout to some. */
static void set_timeout(struct request *req, unsigned timeout_s)
{
    MHD_set_connection_option(req->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(req->connection, MHD_CONNECTION_OPTION_TIMEOUT, timeout_s);
}

void request_await_client(struct request *req)
{
    set_timeout(req, req->call.app->settings.client_timeout_s);
}

/* What is kept may hold a stream open, and so keep a sandbox from being idle. */
void request_await_next(struct request *req)
{
    struct app *app = req->call.app;
    int64_t timeout_s = keepsake_of(req)->thing ? app->settings.preview_keepalive_s
                                                : app->settings.client_timeout_s;
    set_timeout(req, timeout_s);
    request_allow_time(req, timeout_s);
    crowd_dismiss(&app->crowd, &peer_of(req)->seat);
}

void *request_kept(struct request *req, void (*release)(void *thing))
{
    const struct keepsake *keepsake = keepsake_of(req);
    return keepsake->release == release ? keepsake->thing : NULL;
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
