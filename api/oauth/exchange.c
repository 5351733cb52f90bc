#include "oauth/exchange.h"

#include "base/text.h"
#include "http/origin.h"
#include "oauth/uri.h"

#define MAX_PARAMETERS 64

const char *oauth_origin(struct request *req, struct error *err)
{
    const char *host = text_lower(arena_strdup(&req->arena, request_header(req, "Host") ?: ""));
    if (!host_is_plain(host)) {
        error_format(err, ERR_INVALID, "the Host header is missing or malformed");
        return NULL;
    }
    if (origin_check(&req->call.app->settings, host, NULL, err) < 0)
        return NULL;

    bool is_secure =
        request_is_secure(req) || text_equal(request_header(req, "X-Forwarded-Proto"), "https");
    if (!is_secure && !host_is_loopback(host)) {
        error_format(err, ERR_INVALID, "OAuth needs HTTPS, except on loopback");
        return NULL;
    }
    return arena_printf(&req->arena, "%s://%s", is_secure ? "https" : "http", host);
}

const char *oauth_error_name(const struct request *req, const struct error *err)
{
    const struct exchange *exchange = exchange_of(req);
    if (exchange && exchange->oauth_error)
        return exchange->oauth_error;
    switch (err->code) {
    case ERR_UNAUTHENTICATED:
        return "invalid_client";
    case ERR_LIMIT:
    case ERR_UNAVAILABLE:
        return "temporarily_unavailable";
    default:
        return error_form(err->code)->http_status < 500 ? "invalid_request" : "server_error";
    }
}

const char *oauth_scope_text(struct arena *arena, uint32_t scopes)
{
    char *text = arena_strdup(arena, scopes_format(arena, scopes));
    for (char *comma = text; (comma = strchr(comma, ','));)
        *comma = ' ';
    return text;
}

const char *oauth_parameter(const struct pairs *parameters, const char *name)
{
    const char *value = pairs_get(parameters, name);
    return text_is_empty(value) ? NULL : value;
}

int oauth_check_parameters(struct request *req, const struct pairs *parameters, struct error *err)
{
    if (parameters->count > MAX_PARAMETERS)
        return error_set(err, ERR_INVALID, "there are more than %d parameters", MAX_PARAMETERS);
    const char *origin = exchange_of(req)->origin;
    for (size_t i = 0; i < parameters->count; i++) {
        struct pair parameter = parameters->items[i];
        if (!text_equal(parameter.key, "resource")) {
            if (pairs_get(parameters, parameter.key) != parameter.value)
                return error_set(err, ERR_INVALID, "a parameter is given twice");
        } else if (*parameter.value && !resource_is_ours(parameter.value, origin)) {
            return oauth_fail(req, "invalid_target", err, "resource must be %s/mcp", origin);
        }
    }
    return 0;
}
