#include "dashboard/front.h"

#include "base/text.h"
#include "dashboard/assets.h"

#define ASSET_PREFIX "/dashboard/assets/"

/* With no Trusted Types policy allowed, the browser refuses every way to turn text into markup. */
static const char content_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type_of(const char *path)
{
    static const struct pair types[] = {
        { ".html", "text/html; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (text_ends_with(path, types[i].key))
            return types[i].value;
    }
    return "application/octet-stream";
}

static int reply_asset(struct request *req, const char *path, struct error *err)
{
    const struct asset *asset = dashboard_assets;
    while (asset->path && !text_equal(asset->path, path))
        asset++;
    if (!asset->path)
        return error_set(err, ERR_NOT_FOUND, "the dashboard has no file %s", path);

    reply_header(req, "Content-Security-Policy", content_policy);
    reply_header(req, "X-Content-Type-Options", "nosniff");
    reply_header(req, "Referrer-Policy", "no-referrer");
    reply_header(req, "Cross-Origin-Opener-Policy", "same-origin");
    reply_header(req, "Cache-Control", "no-cache"); /* so an upgrade shows at once */
    reply_header(req, "ETag", asset->etag);
    const char *known = request_header(req, "If-None-Match");
    /* The server leaves out the body of a 304, and keeps its length. */
    unsigned status = known && strstr(known, asset->etag) ? 304 : 200;
    return reply_bytes(req, status, media_type_of(path), asset->content);
}

/* Any path but a file's is one of the page's own. */
static int handle_dashboard(struct request *req, UNUSED void *args, struct error *err)
{
    const char *path = text_after(req->path, ASSET_PREFIX);
    return reply_asset(req, path ? path : "index.html", err);
}

static const struct action dashboard_action = { "dashboard", "The dashboard.", SCOPE_PUBLIC };

static const struct route routes[] = {
    { "GET", "/dashboard/*", &dashboard_action, handle_dashboard, 200 },
    { "HEAD", "/dashboard/*", &dashboard_action, handle_dashboard, 200 },
    { 0 },
};

const struct front dashboard_front = { .tables = (const struct route *const[]){ routes, NULL } };
