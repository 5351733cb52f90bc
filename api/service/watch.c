#include "service/watch.h"

#include "base/id.h"
#include "service/guest.h"

struct change_stream {
    struct guest *guest;
};

static struct guest *arm(struct call *call, struct sandbox *sandbox, struct file_ref folder,
                         struct watch_options options, const char *id, struct error *err)
{
    Guest__Watch watch = GUEST__WATCH__INIT;
    watch.path = (char *)folder.path;
    watch.recursive = options.recursive;
    watch.include_entry = options.include_entry;
    watch.allow_network_mounts = options.allow_network_mounts;
    watch.id = (char *)id;
    watch.user = guest_user(call, sandbox, folder.user, err);

    struct guest *guest = watch.user ? guest_begin(call, sandbox, folder.path, err) : NULL;
    if (!guest || !guest_ask(guest, GUEST_REQUEST(WATCH, watch, &watch), REPLY_PASSING, err))
        return NULL;
    return guest;
}

struct change_stream *changes_follow(struct call *call, struct sandbox *sandbox,
                                     struct file_ref folder, struct watch_options options,
                                     struct error *err)
{
    struct change_stream stream = { arm(call, sandbox, folder, options, NULL, err) };
    return stream.guest ? arena_memdup(call->arena, &stream, sizeof stream) : NULL;
}

int change_stream_next(struct change_stream *stream, int64_t deadline,
                       const Guest__ChangeList **out, struct error *err)
{
    Guest__Reply *reply;
    int received = guest_poll(stream->guest, deadline, REPLY_PASSING, &reply, err);
    if (received <= 0)
        return received;
    if (!reply->more)
        return error_set(err, ERR_CLOSED, "the sandbox ended the watch");
    *out = GUEST_RESULT(reply, CHANGE_LIST, change_list, err);
    return *out ? 1 : -1;
}

const char *watcher_create(struct call *call, struct sandbox *sandbox, struct file_ref folder,
                           struct watch_options options, struct error *err)
{
    const char *id = arena_strdup(call->arena, id_new().text);
    return arm(call, sandbox, folder, options, id, err) ? id : NULL;
}

const Guest__ChangeList *watcher_drain(struct call *call, struct sandbox *sandbox, const char *id,
                                       struct error *err)
{
    Guest__DrainWatch drain = GUEST__DRAIN_WATCH__INIT;
    drain.id = (char *)id;
    Guest__Reply *reply =
        guest_call(call, sandbox, id, GUEST_REQUEST(DRAIN_WATCH, drain_watch, &drain), err);
    return GUEST_RESULT(reply, CHANGE_LIST, change_list, err);
}

int watcher_remove(struct call *call, struct sandbox *sandbox, const char *id, struct error *err)
{
    Guest__RemoveWatch remove = GUEST__REMOVE_WATCH__INIT;
    remove.id = (char *)id;
    Guest__Reply *reply =
        guest_call(call, sandbox, id, GUEST_REQUEST(REMOVE_WATCH, remove_watch, &remove), err);
    return reply ? 0 : -1;
}
