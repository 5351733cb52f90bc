/*
 * Joins the API's streams (stream.proto) to guests, and samples each running sandbox.
 *
 * One thread does all of it. The agent steers it through one route per sandbox. Every function may
 * be called from any thread, and none waits for a peer.
 */
#pragma once

#include "base/buffer.h"
#include "instance/instance.h"
#include "tls/bridge.h"
#include "wire/ticket.h"

struct relay_config {
    const char *node_id; /* must outlive the relay */
    int listener;        /* non-blocking; the relay takes it over */
    /* Reports that a sandbox ran into a limit. Called on the relay's thread. */
    void (*on_limit)(void *context, const char *sandbox_id, const char *kind, const char *message);
    void *context;
    struct tls_bridges *tls; /* NULL: streams are plain */
};

struct relay;
struct route;

struct relay *relay_new(const struct relay_config *config, struct error *err);
/* Until then, connections wait in the listener's queue. */
void relay_start(struct relay *relay);
/* Ends every stream. Free the routes first. Accepts NULL. */
void relay_free(struct relay *relay);
void relay_set_ticket_key(struct relay *relay, const uint8_t key[TICKET_KEY_LEN]);

/* Appends the metrics of this process's streams. */
void relay_expose(struct buffer *out);

/* A new route holds. */
struct route *route_new(struct relay *relay, const char *sandbox_id, uint64_t generation);
/* Closes it first. Accepts NULL. */
void route_free(struct route *route);

/*
 * Lets streams through to `instance`, and ends those to any other. The relay uses the instance
 * until the route is closed or opened to another.
 */
void route_open(struct route *route, struct instance *instance);
/* Makes new streams wait for the next open or close. Those that are through go on. */
void route_hold(struct route *route);
/* Holds, unless a stream is open or the last one ended after `since_ms`. */
bool route_hold_if_idle(struct route *route, int64_t since_ms);
/* Ends every stream, and refuses new ones with ERR_PAUSED, ERR_UNAVAILABLE or, for good, ERR_GONE.
 */
void route_close(struct route *route, enum error_code refusal);

/* Unix time at which a stream was last open: now if one is, 0 if none ever was. */
int64_t route_active_ms(struct route *route);
