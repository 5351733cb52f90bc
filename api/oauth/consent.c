#include "oauth/consent.h"

#include "base/encoding.h"
#include "http/reply.h"
#include "oauth/uri.h"
#include "service/client.h"

static const char head[] =
    "<!doctype html><html lang=en><meta charset=utf-8>"
    "<meta name=viewport content='width=device-width,initial-scale=1'><title>Connect to "
    "Paddock</title>"
    "<style>"
    ":root{color-scheme:light dark;--page:#f4f4f1;--card:#fff;--ink:#1d211f;--soft:#5d6560;"
    "--line:#d5d8d3;--accent:#1f6b4a;--warn:#fdf3d9;--bad:#b3261e}"
    "@media(prefers-color-scheme:dark){:root{--page:#131615;--card:#1d2120;--ink:#e8ebe8;"
    "--soft:#a0a9a3;--line:#39403c;--accent:#2f855d;--warn:#3a3218;--bad:#ff9a91}}"
    "*{box-sizing:border-box}body{margin:0;padding:8vh "
    "1rem;background:var(--page);color:var(--ink);"
    "font:1rem/1.5 system-ui,sans-serif}"
    "main{max-width:28rem;margin:auto;padding:2rem;background:var(--card);border-radius:12px;"
    "border:1px solid var(--line);overflow-wrap:anywhere}"
    "h1{margin:.25rem 0 1rem;font-size:1.35rem;line-height:1.3}ul{margin:.5rem 0 "
    "1rem;padding-left:1.2rem}"
    "small{color:var(--soft)}aside{margin:1rem 0;padding:.75rem 1rem;border-radius:8px;"
    "background:var(--warn);font-size:.9rem}[role=alert]{color:var(--bad)}"
    "label{display:block;font-weight:600}input,button{width:100%;padding:.65rem .8rem;font:inherit;"
    "color:inherit;background:none;border:1px solid var(--line);border-radius:8px}"
    "input{margin:.3rem 0}form "
    "div{display:flex;flex-direction:row-reverse;gap:.75rem;margin-top:1.25rem}"
    "button{cursor:pointer}[value=allow]{color:#fff;background:var(--accent);border-color:var(--"
    "accent)}"
    "</style><main><small>Paddock</small>";

static const char form[] =
    "<form method=post><label for=key>API key</label>"
    "<input id=key name=key type=password autocomplete=off placeholder='e2b_…' required autofocus>"
    "<small>The app never sees the key, gets no more than it allows, and loses access when it ends."
    "</small><div><button name=decision value=allow>Allow</button>"
    "<button name=decision value=deny formnovalidate>Deny</button></div></form>";

static const char *const wishes[SCOPE_COUNT] = {
    [SCOPE_SANDBOX_READ] = "See your sandboxes",
    [SCOPE_SANDBOX_CREATE] = "Create sandboxes",
    [SCOPE_SANDBOX_WRITE] = "Pause, change, share and delete them",
    [SCOPE_EXEC] = "Run commands in them",
    [SCOPE_FILE_READ] = "Read their files",
    [SCOPE_FILE_WRITE] = "Write their files",
    [SCOPE_TEMPLATE_WRITE] = "Save and delete snapshots",
};

static void put(struct buffer *page, const char *before, const char *text, const char *after)
{
    buffer_puts(page, before);
    html_escape(page, text);
    buffer_puts(page, after);
}

static int reply_html(struct request *req, unsigned status, struct buffer *page)
{
    buffer_puts(page, "</main></html>");
    reply_header(req, "Content-Security-Policy",
                 "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'");
    reply_header(req, "X-Frame-Options", "DENY");
    reply_header(req, "Referrer-Policy", "same-origin");
    return reply_buffer(req, status, "text/html; charset=utf-8", page);
}

int consent_reply(struct request *req, unsigned status, const struct grant *asked,
                  const char *problem)
{
    auto_buffer struct buffer page = { 0 };
    buffer_puts(&page, head);
    put(&page, "<h1>Let <bdi>", asked->client_name,
        "</bdi> use your sandboxes?</h1>It asks to:<ul>");
    uint32_t scopes = scopes_parse(asked->scopes);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        if (wishes[scope] && scopes & SCOPE_BIT(scope))
            put(&page, "<li>", wishes[scope], "");
    }
    put(&page, "</ul><p>Access goes to <b>", redirect_place(&req->arena, asked->redirect_uri),
        "</b>. ");
    if (client_is_document(asked->client_id))
        put(&page, "The app is described by <b>", redirect_place(&req->arena, asked->client_id),
            "</b>.");
    else
        buffer_puts(&page, "The app chose its own name.");

    if (redirect_is_local(asked->redirect_uri))
        buffer_puts(&page,
                    "<aside>That is a program on this computer, and any program can claim "
                    "this name. Go on only if you have just started this sign-in.</aside>");
    if (problem)
        put(&page, "<p role=alert>That did not work: ", problem, ".</p>");
    buffer_puts(&page, form);
    return reply_html(req, status, &page);
}

int consent_reply_failure(struct request *req, const struct error *err)
{
    auto_buffer struct buffer page = { 0 };
    buffer_puts(&page, head);
    put(&page, "<h1>This app cannot be connected</h1><p role=alert>The reason: ", err->message,
        ".</p>");
    return reply_html(req, error_form(err->code)->http_status, &page);
}
