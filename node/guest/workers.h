/* Threads for work that may block, which is all work on files. Call from the loop's thread. */
#pragma once

#include "loop.h"

struct task {
    STAILQ_ENTRY(task) link;
    void (*run)(struct task *task);  /* on a worker */
    void (*done)(struct task *task); /* afterwards, on the loop */
};

STAILQ_HEAD(task_queue, task);

struct workers {
    struct source wake;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work_came;
    struct task_queue waiting, finished;
    unsigned threads, tasks; /* `tasks` counts those waiting or running */
};

int workers_init(struct workers *workers, struct loop *loop, struct error *err);
/* Fails only if there is no thread and none can be made. */
int workers_submit(struct workers *workers, struct task *task, struct error *err);

/* Unlike thread_start: detached, with a small stack, and it may fail. Thread-safe. */
int worker_thread_start(void *(*run)(void *), void *argument, struct error *err);
