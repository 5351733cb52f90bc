/*
 * Questions go out only with a sample or after a use, and only their answers are read, so a guest
 * can neither stall the relay nor keep it busy.
 */
#include "base/thread.h"
#include "relay/dialogue.h"
#include "relay/internal.h"

void probe_end(struct route *route)
{
    struct probe *probe = &route->probe;
    watch_end(route->relay, &probe->guest);
    buffer_release(&probe->inbox);
    buffer_release(&probe->outbox);
    probe->replies_due = 0;
    probe->is_long_poll = false;
}

/* Returns whether the machine has nothing to be asked, because it dozes or is gone. */
static bool rests(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    return !route->instance || instance_is_dozing(route->instance);
}

/* Returns whether the guest should say when it is quiet. */
static bool note_use(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    if (!route->instance)
        return false;
    route->probe.use_count = instance_use_count(route->instance);
    return instance_runtime(route->instance)->is_restless;
}

/* Returns whether the guest's word that it is quiet has been overtaken by a use. */
static bool try_dozing(struct route *route)
{
    WITH_LOCK(&route->relay->lock);
    /* The guest has not heard of a stream that it is yet to accept. */
    if (route->state != ROUTE_OPEN || route->epoch != route->monitored_epoch ||
        route->stream_count > 0)
        return false;
    return !instance_doze(route->instance, route->probe.use_count) &&
           instance_use_count(route->instance) != route->probe.use_count;
}

static void queue_notices(struct route *route, bool waits)
{
    struct probe *probe = &route->probe;
    Guest__Notices notices = GUEST__NOTICES__INIT;
    notices.after = route->meter.last_notice;
    notices.wait = probe->is_long_poll = waits;
    notices.until_quiet = note_use(route);
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_NOTICES;
    request.notices = &notices;
    dialogue_queue(&probe->outbox, &request);
    probe->replies_due++;
}

static int converse(struct route *route, struct error *err)
{
    struct probe *probe = &route->probe;
    int progress = dialogue_send(probe->guest.fd, &probe->outbox, err);
    while (progress > 0 && probe->replies_due > 0) {
        auto_arena struct arena arena = { 0 };
        Guest__Reply *reply;
        progress = dialogue_receive_reply(probe->guest.fd, &probe->inbox, &arena, &reply, err);
        if (progress <= 0)
            break;
        probe->replies_due--;
        if (reply->result_case == GUEST__REPLY__RESULT_USAGE)
            monitor_take_usage(route, reply->usage);
        if (reply->result_case != GUEST__REPLY__RESULT_NOTICE_LIST)
            continue;
        monitor_take_notices(route, reply->notice_list);
        if (reply->notice_list->is_quiet && try_dozing(route)) {
            queue_notices(route, true);
            progress = dialogue_send(probe->guest.fd, &probe->outbox, err);
        }
    }
    return progress;
}

/* A broken connection is made again with the next sample. */
static void on_guest(struct watch *watch, UNUSED uint32_t events)
{
    struct route *route = CONTAINER_OF(watch, struct route, probe.guest);
    if (converse(route, &(struct error){ 0 }) < 0 || rests(route))
        probe_end(route);
}

static bool connect_to_guest(struct route *route)
{
    struct probe *probe = &route->probe;
    struct guest_line line;
    struct error err;
    probe->guest.ready = on_guest;
    if (route_dial(route, &line, &err) <= 0 ||
        watch_begin(route->relay, &probe->guest, line.fd, &err) < 0)
        return false;
    dialogue_queue_greeting(&probe->outbox, line.secret, true);
    probe->replies_due++;
    return true;
}

void probe_ask(struct route *route, bool for_usage)
{
    struct probe *probe = &route->probe;
    if (rests(route))
        return;
    if (for_usage && probe->is_long_poll)
        probe_end(route);
    if (probe->replies_due > 0 || (probe->guest.fd < 0 && !connect_to_guest(route)))
        return;

    if (for_usage) {
        Guest__Measure measure = GUEST__MEASURE__INIT;
        Guest__Request request = GUEST__REQUEST__INIT;
        request.call_case = GUEST__REQUEST__CALL_MEASURE;
        request.measure = &measure;
        dialogue_queue(&probe->outbox, &request);
        probe->replies_due++;
    }
    /* With nothing else to ask, one long poll leaves an idle guest asleep. */
    queue_notices(route, !for_usage);
    on_guest(&probe->guest, 0);
}
