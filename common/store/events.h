/* A sandbox's log: its changes of state, what its node noticed, and what was done in it. */
#pragma once

#include "store/store.h"

struct sandbox_event {
    int64_t time_ms;
    const char *level;
    const char *kind;
    const char *message;
};

/* Dropped if there is no such sandbox, or if `node_id` is given and the sandbox is not on it. */
int store_event_add(struct store *db, const char *sandbox_id, const char *node_id,
                    const struct sandbox_event *event, struct error *err);

#define MAX_NOTICES_OF_KIND 1000

/* The same for what a guest can cause at will. Only the latest of each kind are kept. */
int store_notice_add(struct store *db, const char *sandbox_id, const char *node_id,
                     const struct sandbox_event *event, struct error *err);

struct event_range {
    int64_t from_ms; /* that whole millisecond is in the range */
    bool is_backward;
    size_t limit;
};

/* With the sandbox's audit rows among them. */
int store_events_list(struct store *db, const char *tenant_id, const char *sandbox_id,
                      struct event_range range, struct arena *arena, struct sandbox_event **out,
                      size_t *count, struct error *err);
