#include "mcp/respond.h"

#include "base/clock.h"
#include "base/text.h"
#include "mcp/errand.h"
#include "oauth/front.h"

#define EVENT_STREAM "text/event-stream"
#define QUICK_MS 1000
#define PROGRESS_INTERVAL_MS 2000
#define COMMENT_INTERVAL_MS 15000 /* so that proxies keep a silent stream open */

struct response {
    const struct mcp_request *request;
    struct errand *errand;
    struct mcp_answer answer; /* the worker's, until the errand has ended */
    int64_t next_beat, beats;
};

static void release(void *context)
{
    json_decref(((struct response *)context)->answer.body);
}

static void find_answer(void *context, struct call *call, struct errand *errand)
{
    struct response *response = context;
    response->answer = mcp_answer(response->request, call, errand);
}

/* Takes the reference. */
static void add_event(struct buffer *out, json_t *message)
{
    auto_arena struct arena arena = { 0 };
    struct bytes text = json_render(&arena, message);
    buffer_puts(out, "event: message\ndata: ");
    buffer_append(out, text.data, text.len);
    buffer_puts(out, "\n\n");
}

static void add_beat(struct response *response, struct buffer *out)
{
    const struct mcp_request *request = response->request;
    struct news news = errand_news(response->errand);
    if (request->progress_token)
        add_event(out, mcp_progress(request, ++response->beats, news.text));
    else
        buffer_puts(out, ": working\n\n");
    response->next_beat =
        deadline_in(request->progress_token ? PROGRESS_INTERVAL_MS : COMMENT_INTERVAL_MS);
}

static int feed_events(void *context, struct buffer *out, UNUSED struct error *err)
{
    struct response *response = context;
    bool has_ended = errand_wait(response->errand, response->next_beat);
    if (!has_ended)
        add_beat(response, out);
    else if (response->answer.body && !errand_was_cancelled(response->errand))
        add_event(out, TAKE(response->answer.body));
    return has_ended;
}

static int reply_events(struct request *req, struct response *response)
{
    reply_header(req, "Cache-Control", "no-cache");
    return reply_feed(req, EVENT_STREAM, (struct feed){ feed_events, response });
}

static int reply_answer(struct request *req, const struct mcp_request *request,
                        struct mcp_answer *answer)
{
    if (answer->missing_scope)
        oauth_challenge(req, "insufficient_scope",
                        request->headers.token_scopes | SCOPE_BIT(answer->missing_scope));
    return answer->body ? reply_json(req, answer->http_status, TAKE(answer->body))
                        : reply_empty(req, answer->http_status);
}

int mcp_respond(struct request *req, struct mcp_request *request, struct error *err)
{
    struct response *response = ARENA_NEW(&req->arena, struct response, 1);
    response->request = request;
    arena_defer(&req->arena, release, response);

    struct bytes body = { req->body.data, req->body.len };
    if (!mcp_read(&req->call, body, request, &response->answer))
        return reply_answer(req, request, &response->answer);
    if (!request->runs_tools) {
        find_answer(response, &req->call, NULL);
        return reply_answer(req, request, &response->answer);
    }

    struct errand_plan plan = { find_answer, response, request->hang_up_cancels, request->handle };
    response->errand = errand_start(&req->call, plan, err);
    if (!response->errand)
        return -1;
    const char *accepted = request_header(req, "Accept");
    bool can_stream = accepted && strcasestr(accepted, EVENT_STREAM);
    bool has_ended =
        errand_wait(response->errand, can_stream ? deadline_in(QUICK_MS) : NO_DEADLINE);
    if (has_ended && !errand_was_cancelled(response->errand))
        return reply_answer(req, request, &response->answer);
    /* A stream can end without an answer, as a cancelled request's should. */
    return can_stream ? reply_events(req, response)
                      : reply_json(req, 200, mcp_cancellation(request));
}
