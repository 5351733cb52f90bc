#include "http/peer.h"

#include "base/clock.h"

struct peer {
    struct seat seat;
    void *kept;
    void (*release)(void *kept);
};

static struct peer *peer_of(struct request *req)
{
    return MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
        ->socket_context;
}

static void release_kept(struct peer *peer)
{
    if (peer->kept)
        peer->release(TAKE(peer->kept));
}

struct peer *peer_new(struct app *app, int fd)
{
    struct peer *peer = xcalloc(1, sizeof *peer);
    crowd_enter(&app->crowd, &peer->seat, fd);
    peer->seat.deadline = deadline_in(app->settings.head_timeout_s * 1000);
    return peer;
}

void peer_free(struct app *app, struct peer *peer)
{
    crowd_leave(&app->crowd, &peer->seat);
    release_kept(peer);
    free(peer);
}

int peer_take_seat(struct request *req, const char *party, struct error *err)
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

void peer_allow_time(struct request *req, int64_t duration_s)
{
    peer_of(req)->seat.deadline = deadline_in(duration_s * 1000);
}

/* The library starts counting afresh only on the way from no timeout to some. */
static void set_timeout(struct request *req, unsigned timeout_s)
{
    MHD_set_connection_option(req->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(req->connection, MHD_CONNECTION_OPTION_TIMEOUT, timeout_s);
}

void peer_await_client(struct request *req)
{
    set_timeout(req, req->call.app->settings.client_timeout_s);
}

/* What is kept may hold a stream open, and so keep a sandbox from being idle. */
void peer_await_next(struct request *req)
{
    struct app *app = req->call.app;
    struct peer *peer = peer_of(req);
    int64_t timeout_s =
        peer->kept ? app->settings.preview_keepalive_s : app->settings.client_timeout_s;
    set_timeout(req, timeout_s);
    peer_allow_time(req, timeout_s);
    crowd_dismiss(&app->crowd, &peer->seat);
}

void peer_keep(struct request *req, void *thing, void (*release)(void *thing))
{
    struct peer *peer = peer_of(req);
    release_kept(peer);
    peer->kept = thing;
    peer->release = release;
}

void *peer_kept(struct request *req, void (*release)(void *thing))
{
    const struct peer *peer = peer_of(req);
    return peer->release == release ? peer->kept : NULL;
}
