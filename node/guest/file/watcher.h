/* Changes below one folder, from inotify. A watcher is for one thread at a time, and blocks. */
#pragma once

#include "account.h"
#include "guest.pb-c.h"

#define auto_watcher __attribute__((cleanup(watcher_release)))

struct watcher;

/* Armed on return. */
struct watcher *watcher_new(const char *folder, const Guest__Watch *options, struct error *err);
void watcher_free(struct watcher *watcher);

static inline void watcher_release(struct watcher **watcher)
{
    watcher_free(*watcher);
}

/* Readable while there is something to collect. */
int watcher_fd(const struct watcher *watcher);
/* Takes in what the kernel has queued, and begins to watch new folders. */
void watcher_collect(struct watcher *watcher);
/*
 * Hands over a frame's worth of the collected changes. Once all from before a loss are handed over,
 * it fails one time with ERR_LIMIT.
 */
Guest__ChangeList *watcher_take(struct watcher *watcher, struct arena *arena, struct error *err);
