#include "file/watch.h"

#include "base/text.h"
#include "base/thread.h"
#include "file/calls.h"
#include "file/path.h"
#include "file/watcher.h"
#include "guest.h"

enum {
    KEPT_MAX = 100,
    STREAMED_MAX = 100, /* each holds a worker for as long as it lasts */
    WATCH_ID_MAX = 128
};

struct kept_watch {
    LIST_ENTRY(kept_watch) link;
    char id[WATCH_ID_MAX + 1];
    struct watcher *watcher;
};

void watches_init(struct watches *watches)
{
    *watches = (struct watches){ .lock = PTHREAD_MUTEX_INITIALIZER, .epoll = -1 };
}

/* New folders must be watched at once, not at the next poll. */
static void *keep_current(void *argument)
{
    struct watches *watches = argument;
    struct epoll_event event;
    struct kept_watch *kept;

    for (;;) {
        epoll_wait(watches->epoll, &event, 1, -1);
        WITH_LOCK(&watches->lock);
        LIST_FOREACH (kept, &watches->kept, link)
            watcher_collect(kept->watcher);
    }
    return NULL;
}

static int ensure_thread(struct watches *watches, struct error *err)
{
    if (watches->epoll >= 0)
        return 0;
    watches->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (watches->epoll < 0)
        return error_system(err, "epoll_create");
    if (worker_thread_start(keep_current, watches, err) < 0) {
        fd_release(&watches->epoll);
        return -1;
    }
    return 0;
}

static struct kept_watch *find(const struct watches *watches, const char *id, struct error *err)
{
    struct kept_watch *kept;

    LIST_FOREACH (kept, &watches->kept, link)
        if (text_equal(kept->id, id))
            return kept;
    error_format(err, ERR_NOT_FOUND, "watcher with id %s not found", id);
    return NULL;
}

/* Takes the watcher, unless the id is known. */
static int keep(struct watches *watches, const char *id, struct watcher **watcher,
                struct error *err)
{
    struct epoll_event event = { .events = EPOLLIN };

    WITH_LOCK(&watches->lock);
    if (find(watches, id, err))
        return 0;
    if (strlen(id) > WATCH_ID_MAX)
        return error_set(err, ERR_INVALID, "a watcher's id is limited to %d bytes", WATCH_ID_MAX);
    if (watches->kept_count == KEPT_MAX)
        return error_set(err, ERR_LIMIT, "the sandbox has %d watchers: remove one", KEPT_MAX);
    if (ensure_thread(watches, err) < 0)
        return -1;
    if (epoll_ctl(watches->epoll, EPOLL_CTL_ADD, watcher_fd(*watcher), &event) < 0)
        return error_system(err, "epoll_ctl");

    struct kept_watch *kept = xcalloc(1, sizeof(*kept));
    text_copy(kept->id, sizeof(kept->id), id);
    kept->watcher = TAKE(*watcher);
    LIST_INSERT_HEAD(&watches->kept, kept, link);
    watches->kept_count++;
    return 0;
}

static int stream_collected(struct session *session, struct watcher *watcher, struct error *err)
{
    for (;;) {
        auto_arena struct arena arena = { 0 };
        Guest__Reply reply = GUEST__REPLY__INIT;

        reply.result_case = GUEST__REPLY__RESULT_CHANGE_LIST;
        reply.change_list = watcher_take(watcher, &arena, err);
        if (!reply.change_list)
            return -1;
        if (reply.change_list->n_changes == 0)
            return 0;
        if (session_stream(session, &reply, err) < 0)
            return -1;
    }
}

static int stream(struct session *session, struct watcher *watcher, struct error *err)
{
    Guest__Reply armed = GUEST__REPLY__INIT;
    int result = session_stream(session, &armed, err);

    while (result == 0 && session_await(session, watcher_fd(watcher), err) == 0) {
        watcher_collect(watcher);
        result = stream_collected(session, watcher, err);
    }
    return err->code == ERR_CANCELLED ? 0 : -1;
}

static int stream_if_room(struct session *session, struct watcher *watcher, struct error *err)
{
    struct watches *watches = &session->guest->watches;
    int result = ++watches->streamed_count > STREAMED_MAX
                     ? error_set(err, ERR_LIMIT, "the sandbox has %d streamed watches: stop one",
                                 STREAMED_MAX)
                     : stream(session, watcher, err);

    watches->streamed_count--;
    return result;
}

int handle_watch(struct session *session, const Guest__Request *request, struct error *err)
{
    struct watches *watches = &session->guest->watches;
    const Guest__Watch *watch = request->watch;
    struct place place;

    if (place_find(&place, watch->path, watch->user, &session->arena, err) < 0)
        return -1;
    auto_watcher struct watcher *watcher = watcher_new(place.path, watch, err);
    if (!watcher)
        return -1;
    if (!*watch->id)
        return stream_if_room(session, watcher, err);
    return keep(watches, watch->id, &watcher, err);
}

int handle_drain_watch(struct session *session, const Guest__Request *request, struct error *err)
{
    struct watches *watches = &session->guest->watches;

    WITH_LOCK(&watches->lock);
    const struct kept_watch *kept = find(watches, request->drain_watch->id, err);
    if (!kept)
        return -1;
    watcher_collect(kept->watcher); /* what the client has just done must be there */
    session->reply.result_case = GUEST__REPLY__RESULT_CHANGE_LIST;
    session->reply.change_list = watcher_take(kept->watcher, &session->arena, err);
    return session->reply.change_list ? 0 : -1;
}

int handle_remove_watch(struct session *session, const Guest__Request *request, struct error *err)
{
    struct watches *watches = &session->guest->watches;

    pthread_mutex_lock(&watches->lock);
    auto_free struct kept_watch *kept = find(watches, request->remove_watch->id, err);
    if (kept) {
        LIST_REMOVE(kept, link);
        watches->kept_count--;
        epoll_ctl(watches->epoll, EPOLL_CTL_DEL, watcher_fd(kept->watcher), NULL);
    }
    pthread_mutex_unlock(&watches->lock);

    if (!kept)
        return -1;
    watcher_free(kept->watcher);
    return 0;
}
