/* Routes: where the agent's threads and the relay's meet. */
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "relay/internal.h"

#define MAX_STREAMS_PER_SANDBOX 8192

struct route *route_new(struct relay *relay, const char *sandbox_id, uint64_t generation)
{
    struct route *route = xmalloc(sizeof *route);
    *route = (struct route){ .relay = relay, .generation = generation, .probe.guest.fd = -1 };
    text_copy(route->sandbox_id, sizeof route->sandbox_id, sandbox_id);

    WITH_LOCK(&relay->lock);
    HASH_ADD_STR(relay->routes, sandbox_id, route);
    return route;
}

/* With the lock held. */
static void change(struct route *route, enum route_state state, struct instance *instance)
{
    if (route->state != ROUTE_GONE) {
        route->epoch += instance != route->instance;
        route->state = state;
        route->instance = instance;
    }
    if (!route->is_changed) {
        route->is_changed = true;
        LL_PREPEND2(route->relay->changed, route, next_changed);
        relay_ring(route->relay);
    }
}

void route_free(struct route *route)
{
    if (!route)
        return;
    WITH_LOCK(&route->relay->lock);
    HASH_DEL(route->relay->routes, route);
    route->is_freed = true;
    change(route, ROUTE_GONE, NULL);
}

void route_open(struct route *route, struct instance *instance)
{
    WITH_LOCK(&route->relay->lock);
    change(route, ROUTE_OPEN, instance);
}

void route_close(struct route *route, enum error_code refusal)
{
    WITH_LOCK(&route->relay->lock);
    change(route,
           refusal == ERR_PAUSED        ? ROUTE_PAUSED
           : refusal == ERR_UNAVAILABLE ? ROUTE_AWAY
                                        : ROUTE_GONE,
           NULL);
}

void route_hold(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    if (route->state != ROUTE_GONE)
        route->state = ROUTE_HOLDING;
}

bool route_hold_if_idle(struct route *route, int64_t since_ms)
{
    WITH_LOCK(&route->relay->lock);
    if (route->active_count > 0 || route->active_ms > since_ms)
        return false;
    if (route->state != ROUTE_GONE)
        route->state = ROUTE_HOLDING;
    return true;
}

int64_t route_active_ms(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    return route->active_count > 0 ? clock_unix_ms() : route->active_ms;
}

uint64_t route_epoch(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    return route->epoch;
}

struct route *route_find(struct relay *relay, const Stream__Ticket *ticket, struct error *err)
{
    WITH_LOCK(&relay->lock);
    struct route *route;
    HASH_FIND_STR(relay->routes, ticket->sandbox_id, route);
    if (route && route->generation == ticket->generation && route->state != ROUTE_GONE)
        return route;
    error_format(err, ERR_GONE, "sandbox %s was not found", ticket->sandbox_id);
    return NULL;
}

int route_count_stream(struct route *route, bool is_passive, struct error *err)
{
    WITH_LOCK(&route->relay->lock);
    if (route->stream_count == MAX_STREAMS_PER_SANDBOX)
        return error_set(err, ERR_LIMIT, "sandbox %s already has %d open streams",
                         route->sandbox_id, MAX_STREAMS_PER_SANDBOX);
    route->stream_count++;
    route->active_count += !is_passive;
    return 0;
}

void route_uncount_stream(struct route *route, bool is_passive)
{
    WITH_LOCK(&route->relay->lock);
    route->stream_count--;
    if (is_passive)
        return;
    route->active_count--;
    route->active_ms = clock_unix_ms();
}

int route_dial(struct route *route, struct guest_line *line, struct error *err)
{
    /* The lock keeps the instance from being destroyed meanwhile. */
    WITH_LOCK(&route->relay->lock);
    if (route->state == ROUTE_HOLDING)
        return 0;
    if (route->state == ROUTE_PAUSED)
        return error_set(err, ERR_PAUSED, "sandbox %s is paused", route->sandbox_id);
    if (route->state == ROUTE_AWAY)
        return error_set(err, ERR_UNAVAILABLE, "sandbox %s is moving to another node",
                         route->sandbox_id);
    if (route->state == ROUTE_GONE)
        return error_set(err, ERR_GONE, "sandbox %s was not found", route->sandbox_id);

    line->fd = instance_connect(route->instance, 0, err);
    if (line->fd < 0)
        return -1;
    instance_secret(route->instance, line->secret);
    text_copy(line->instance_id, sizeof line->instance_id, instance_lineage(route->instance));
    line->epoch = route->epoch;
    return 1;
}

static struct route *take_changed(struct relay *relay, bool *is_freed)
{
    WITH_LOCK(&relay->lock);
    struct route *route = relay->changed;
    if (route) {
        relay->changed = route->next_changed;
        route->is_changed = false;
        *is_freed = route->is_freed;
    }
    return route;
}

void routes_apply_changes(struct relay *relay)
{
    struct route *route;
    bool is_freed;
    while ((route = take_changed(relay, &is_freed))) {
        streams_follow_route(route);
        monitor_follow_route(route);
        if (is_freed) {
            samples_clear(&route->samples);
            free(route);
        }
    }
}
