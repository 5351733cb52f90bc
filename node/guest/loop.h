/*
 * The event loop: descriptors and timers, embedded in their owners. For one thread. A callback may
 * close or free any source or timer, its own included.
 */
#pragma once

#include <sys/epoll.h>
#include <sys/queue.h>

#include "base/fd.h"
#include "base/memory.h"

enum {
    LOOP_BATCH = 64
};

struct loop {
    int epoll;
    bool stopped;
    TAILQ_HEAD(timer_queue, timer) timers; /* soonest first */
    struct source **watched;               /* by descriptor */
    size_t watched_len;
    uint32_t last_serial;
    struct source *batch[LOOP_BATCH];
    int batch_len;
};

/* Level-triggered. It owns `fd`, which is -1 once closed. */
struct source {
    struct loop *loop;
    int fd;
    uint32_t events;
    uint32_t serial; /* tells its events from those of an earlier source with that descriptor */
    void (*ready)(struct source *source, uint32_t events);
};

struct timer {
    TAILQ_ENTRY(timer) link;
    struct loop *loop;
    int64_t deadline;
    bool armed;
    void (*fire)(struct timer *timer);
};

int loop_init(struct loop *loop, struct error *err);
int loop_run(struct loop *loop, struct error *err);
void loop_stop(struct loop *loop);
void loop_release(struct loop *loop);

void source_init(struct source *source, struct loop *loop, int fd,
                 void (*ready)(struct source *, uint32_t));
/* With no events, not even a hang-up is reported. */
void source_want(struct source *source, uint32_t events);
void source_close(struct source *source);

void timer_init(struct timer *timer, struct loop *loop, void (*fire)(struct timer *));
/* Fires once. With no delay, that is before the loop next sleeps. */
void timer_start(struct timer *timer, int64_t delay_ms);
void timer_stop(struct timer *timer);
