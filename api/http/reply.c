#include "http/reply.h"

#include <string.h>

#include "http/peer.h"

#define STREAM_BLOCK_SIZE (256 * KIB)

void reply_header(struct request *req, const char *name, const char *value)
{
    pairs_add(&req->arena, &req->reply_headers, name, value);
}

int reply_with(struct request *req, unsigned status, struct MHD_Response *response)
{
    if (req->response)
        MHD_destroy_response(req->response);
    req->response = response;
    req->status = status;
    return 0;
}

static int reply_typed(struct request *req, unsigned status, const char *content_type,
                       struct MHD_Response *response)
{
    if (response && content_type)
        MHD_add_response_header(response, "Content-Type", content_type);
    return reply_with(req, status, response);
}

int reply_empty(struct request *req, unsigned status)
{
    return reply_bytes(req, status, NULL, (struct bytes){ "", 0 });
}

int reply_bytes(struct request *req, unsigned status, const char *content_type, struct bytes body)
{
    return reply_typed(
        req, status, content_type,
        MHD_create_response_from_buffer(body.len, (void *)body.data, MHD_RESPMEM_PERSISTENT));
}

int reply_buffer(struct request *req, unsigned status, const char *content_type,
                 struct buffer *body)
{
    size_t len = body->len;
    char *data = buffer_take(body);
    arena_defer(&req->arena, free, data);
    return reply_bytes(req, status, content_type, (struct bytes){ data, len });
}

int reply_json(struct request *req, unsigned status, json_t *body)
{
    return reply_bytes(req, status, "application/json", json_render(&req->arena, body));
}

static ssize_t read_download(void *context, UNUSED uint64_t position, char *data, size_t capacity)
{
    struct request *req = context;
    struct error err;
    ssize_t len = req->download.read(req->download.context, data, capacity, &err);
    peer_await_client(req);
    if (len >= 0)
        return len ? len : MHD_CONTENT_READER_END_OF_STREAM;
    req->failure = err;
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

int reply_stream(struct request *req, unsigned status, const char *content_type, uint64_t size,
                 struct download download)
{
    /* A chunked reply is read straight into the connection's buffer, and needs no block. */
    size_t block_size = size == REPLY_SIZE_UNKNOWN ? 4 * KIB : MIN(size + 1, STREAM_BLOCK_SIZE);
    req->download = download;
    return reply_typed(
        req, status, content_type,
        MHD_create_response_from_callback(size, block_size, read_download, req, NULL));
}

struct feed_reader {
    struct feed feed;
    struct buffer pending;
    size_t sent;
    bool has_ended;
};

static ssize_t read_feed(void *context, char *data, size_t capacity, struct error *err)
{
    struct feed_reader *reader = context;
    while (reader->sent == reader->pending.len && !reader->has_ended) {
        buffer_consume(&reader->pending, reader->sent);
        reader->sent = 0;
        int result = reader->feed.next(reader->feed.context, &reader->pending, err);
        if (result < 0)
            return -1;
        reader->has_ended = result > 0;
    }
    size_t len = MIN(capacity, reader->pending.len - reader->sent);
    memcpy(data, buffer_text(&reader->pending) + reader->sent, len);
    reader->sent += len;
    return (ssize_t)len;
}

static void release_feed(void *reader)
{
    buffer_release(&((struct feed_reader *)reader)->pending);
}

int reply_feed(struct request *req, const char *content_type, struct feed feed)
{
    struct feed_reader *reader = ARENA_NEW(&req->arena, struct feed_reader, 1);
    reader->feed = feed;
    arena_defer(&req->arena, release_feed, reader);
    reply_header(req, "X-Accel-Buffering", "no");
    return reply_stream(req, 200, content_type, REPLY_SIZE_UNKNOWN,
                        (struct download){ read_feed, reader });
}

json_t *error_json(const struct error *err)
{
    const struct error_form *form = error_form(err->code);
    return json_pack("{si so ss}", "code", form->http_status, "message", json_of_text(err->message),
                     "error_code", form->name);
}

void reply_error_as(struct request *req, const struct error *err, json_t *body)
{
    int status = error_form(err->code)->http_status;
    if (status >= 500 && req->call.had_effect)
        reply_header(req, "Should-Retry", "false");
    else if (status == 503)
        reply_header(req, "Retry-After", "1");
    reply_json(req, status, body);
}

void reply_error(struct request *req, const struct error *err)
{
    reply_error_as(req, err, error_json(err));
}
