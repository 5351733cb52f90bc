/* Changes in a sandbox's folder, streamed or polled. The terms are those of service/files.h. */
#pragma once

#include "service/files.h"

struct watch_options {
    bool recursive, include_entry, allow_network_mounts;
};

/* Ends when the call's arena is released. */
struct change_stream;

/* Returns once the watch is armed. */
struct change_stream *changes_follow(struct call *call, struct sandbox *sandbox,
                                     struct file_ref folder, struct watch_options options,
                                     struct error *err);
/*
 * Returns 1 with changes that are valid until the next call, 0 at the deadline, or -1. A broken
 * link is a failure, since changes may have been missed.
 */
int change_stream_next(struct change_stream *stream, int64_t deadline,
                       const Guest__ChangeList **out, struct error *err);

/* Has the guest keep the changes, and returns the watcher's id. */
const char *watcher_create(struct call *call, struct sandbox *sandbox, struct file_ref folder,
                           struct watch_options options, struct error *err);
const Guest__ChangeList *watcher_drain(struct call *call, struct sandbox *sandbox, const char *id,
                                       struct error *err);
int watcher_remove(struct call *call, struct sandbox *sandbox, const char *id, struct error *err);
