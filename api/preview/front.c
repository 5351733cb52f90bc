#include "preview/front.h"

#include <string.h>

#include "base/encoding.h"
#include "preview/proxy.h"

/* Each port's own token is checked on the way. */
static const struct action preview_action = { "preview", "Reach a sandbox's port.", SCOPE_PUBLIC };

static const char page[] =
    "<!doctype html><html lang=en><meta charset=utf-8>"
    "<meta name=viewport content='width=device-width,initial-scale=1'>%s<title>%s</title>"
    "<style>:root{color-scheme:light dark}body{font:1rem/1.5 system-ui,sans-serif;max-width:32rem;"
    "margin:20vh auto 0;padding:0 1.5rem}h1{font-size:1.4rem}small{opacity:.6}</style>"
    "<h1>%s</h1><p>%s</p><small>Paddock · %d</small></html>";

struct explanation {
    enum error_code code;
    const char *message; /* for programs: the E2B SDKs look for these words */
    const char *title, *advice;
};

static const struct explanation explanations[] = {
    { ERR_GONE, "The sandbox was not found", "This sandbox is gone",
      "It has ended, or this address was never right or is no longer shared." },
    { ERR_PAUSED, "The sandbox was not found: it is paused, so resume it", "This sandbox is paused",
      "Its owner can resume it. Then load this page again." },
    { ERR_PORT_CLOSED, "The sandbox is running but port is not open",
      "Nothing is listening here yet",
      "The sandbox is running, but no server has opened this port. This page keeps trying." },
    { ERR_FORBIDDEN, NULL, "This page is private" },
    { 0, NULL, "This page cannot be shown" },
};

static void reply_page_about(struct request *req, const struct error *err,
                             const struct explanation *explanation)
{
    auto_buffer struct buffer advice = { 0 };
    html_escape(&advice, explanation->advice ? explanation->advice : err->message);
    int status = error_form(err->code)->http_status;
    const char *refresh = err->code == ERR_PORT_CLOSED ? "<meta http-equiv=refresh content=2>" : "";
    const char *html = arena_printf(&req->arena, page, refresh, explanation->title,
                                    explanation->title, buffer_text(&advice), status);
    reply_bytes(req, status, "text/html; charset=utf-8", (struct bytes){ html, strlen(html) });
}

static void reply_failure(struct request *req, const struct error *err)
{
    const struct explanation *explanation = explanations;
    while (explanation->code && explanation->code != err->code)
        explanation++;
    const struct destination *destination = req->front_state;

    /* A node's own words may name the sandbox, which a slug is there to hide. */
    struct error told = *err;
    if (explanation->message)
        error_format(&told, err->code, "%s", explanation->message);
    else if (destination->slug && err->code != ERR_FORBIDDEN && err->code != ERR_BAD_REPLY)
        error_format(&told, err->code, "The request failed: %s", error_form(err->code)->name);

    reply_header(req, "Cache-Control", "no-store");
    if (request_wants_page(req)) {
        reply_page_about(req, &told, explanation);
        return;
    }
    json_t *body = error_json(&told);
    if (destination->sandbox_id)
        json_object_update_new(body, json_pack("{so si}", "sandboxId",
                                               json_of_text(destination->sandbox_id), "port",
                                               destination->port));
    reply_error_as(req, &told, body);
}

static bool claims(struct request *req)
{
    struct destination destination;
    if (!destination_of(req, &destination))
        return false;
    req->front_state = arena_memdup(&req->arena, &destination, sizeof destination);
    return true;
}

static int handle_preview(struct request *req, UNUSED void *args, struct error *err)
{
    return proxy_begin(req, req->front_state, err);
}

static const struct route routes[] = {
    { "*", "/*", &preview_action, handle_preview, 200, BODY_STREAMED },
    { 0 },
};

const struct front preview_front = {
    .tables = (const struct route *const[]){ routes, NULL },
    .claims = claims,
    .relays_query = true,
    .reply_error = reply_failure,
};
