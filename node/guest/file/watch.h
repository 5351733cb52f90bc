/* The watches. Workers share those that are polled by id, and a thread keeps those current. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/queue.h>

struct watches {
    atomic_size_t streamed_count;
    pthread_mutex_t lock; /* guards the rest, and every watcher in the list */
    LIST_HEAD(, kept_watch) kept;
    size_t kept_count;
    int epoll; /* -1 until the thread is needed */
};

void watches_init(struct watches *watches);
