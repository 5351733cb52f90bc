/* What the files of the relay share. Unless noted, all of it belongs to the relay's thread. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "base/bucket.h"
#include "base/buffer.h"
#include "base/crowd.h"
#include "guest.pb-c.h"
#include "relay/flow.h"
#include "relay/relay.h"
#include "relay/samples.h"

/* A descriptor in the relay's epoll set. Edge-triggered: `ready` goes on until it would block. */
struct watch {
    int fd;
    void (*ready)(struct watch *watch, uint32_t events);
};

enum route_state {
    ROUTE_HOLDING,
    ROUTE_OPEN,
    ROUTE_PAUSED,
    ROUTE_AWAY,
    ROUTE_GONE,
};

/* The node's own connection to a guest, on which it asks for notices and usage. */
struct probe {
    struct watch guest;
    struct buffer inbox, outbox;
    unsigned replies_due;
    bool is_long_poll;  /* so the last answer may never come */
    uint64_t use_count; /* of the instance, when it was asked */
};

/* What is known of one instance's use of its resources. */
struct meter {
    char instance_id[INSTANCE_ID_SIZE];
    struct instance_usage usage; /* at `measured_ms` */
    int64_t measured_ms;
    double cpu_percent;
    struct sample inside; /* as a virtual machine's guest sees it, once `disk_total` is set */
    uint64_t last_notice;
    bool disk_was_full;
};

struct route {
    struct relay *relay;
    char sandbox_id[64];
    uint64_t generation;

    /* Under the relay's lock. */
    enum route_state state;
    struct instance *instance;
    uint64_t epoch; /* rises when the streams that are through must end */
    size_t stream_count;
    size_t active_count; /* of those, the ones that are not passive */
    int64_t active_ms;
    bool is_changed, is_freed;
    struct route *next_changed;
    UT_hash_handle hh;

    struct stream *streams;
    size_t pipe_count; /* that their flows have borrowed */
    struct bucket reports;
    bool is_muted; /* has had too many reports, and its log says so */
    struct samples samples;
    struct meter meter;
    struct probe probe;
    uint64_t monitored_epoch;
    int64_t sample_due; /* 0: not in the relay's `monitored` */
    struct route *prev, *next;
};

struct relay {
    struct relay_config config;
    pthread_t thread;
    bool is_started;
    int epoll;
    struct watch listener, bell;
    bool accept_is_stalled;

    pthread_mutex_t lock;
    bool is_stopping;
    bool has_key;
    uint8_t key[TICKET_KEY_LEN];
    struct route *routes, *changed;

    struct crowd strangers; /* the streams that have shown no valid ticket */
    struct stream *streams, *dead_streams;
    int64_t sweep_due;       /* when to look for streams that are past their deadline */
    struct route *monitored; /* soonest due first */
    struct pipe_pool pipes;
};

/* A connection to a route's guest, and what to greet it with. */
struct guest_line {
    int fd;
    char secret[INSTANCE_SECRET_SIZE];
    char instance_id[INSTANCE_ID_SIZE];
    uint64_t epoch;
};

/* relay.c */

/* Takes `fd` over, also on failure. */
int watch_begin(struct relay *relay, struct watch *watch, int fd, struct error *err);
/* Has `ready` called again after the other descriptors had their turn. */
void watch_again(struct relay *relay, struct watch *watch);
/* Closes the descriptor, if any. */
void watch_end(struct relay *relay, struct watch *watch);
void relay_ring(struct relay *relay);
void relay_sweep_soon(struct relay *relay);

/* route.c */

/* The route stays valid until the next routes_apply_changes. */
struct route *route_find(struct relay *relay, const Stream__Ticket *ticket, struct error *err);
int route_count_stream(struct route *route, bool is_passive, struct error *err);
void route_uncount_stream(struct route *route, bool is_passive);
uint64_t route_epoch(struct route *route);
/* Starts to connect. Returns 1, or 0 while the route holds, or -1. */
int route_dial(struct route *route, struct guest_line *line, struct error *err);
void routes_apply_changes(struct relay *relay);

/* stream.c */

/* Takes the accepted socket over. */
void stream_accept(struct relay *relay, int fd);
void streams_follow_route(struct route *route);
void streams_expire(struct relay *relay, int64_t now);
/* Frees those that ended, which a batch of events may still have pointed to. */
void streams_bury(struct relay *relay);
void streams_end_all(struct relay *relay);

/* monitor.c */

void monitor_follow_route(struct route *route);
/* Returns the deadline for the next call. */
int64_t monitor_run(struct relay *relay);
/* Adds the route's history and a fresh sample to `opened`. */
void monitor_report(struct route *route, Stream__Opened *opened, struct arena *arena);
void monitor_take_usage(struct route *route, const Guest__Usage *usage);
void monitor_take_notices(struct route *route, const Guest__NoticeList *list);

/* probe.c */

/* Sends the next questions unless some are still open. The answers go to the monitor. */
void probe_ask(struct route *route, bool for_usage);
void probe_end(struct route *route);
